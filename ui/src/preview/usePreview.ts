import { useEffect, useRef, useState } from "react";
import { BackendError, call, messageOf, type Params, type Result } from "../api";
import { useRevision } from "../store/document";
import { newId } from "../store/rules";
import { synced } from "../store/sync";

const DEBOUNCE_MS = 120;
/** A preview that is quicker than this shows no progress. */
const PROGRESS_MS = 250;

type Reading =
  | "preview"
  | "feeders"
  | "explain"
  | "funnel"
  | "bench"
  | "try_text"
  | "intent_accuracy"
  | "try_test"
  | "compare_records";

export interface Previewing<C extends Reading = "preview"> {
  /** The last records that came. After a refusal they are out of date. */
  preview?: Result<C>;
  /** The offset that `preview` was asked for with. */
  offset: number;
  refusal?: { message: string; untrusted: string[] | null };
  /** Set while a preview is taking long. */
  progress?: NonNullable<Result<"preview_progress">>;
  cancel(): void;
  /** With `ask`, the user is asked to allow what the rule needs. */
  reload(ask?: boolean): void;
}

/** The records at a shape, in a data set or on the test bench. It asks at once, and again after each pause in editing. */
export function usePreview<C extends Reading>(command: C, request: Omit<Params<C>, "ticket">): Previewing<C> {
  const revision = useRevision();
  const wanted = JSON.stringify(request);
  const [state, setState] = useState<Pick<Previewing<C>, "preview" | "offset" | "refusal" | "progress">>({ offset: 0 });
  const [attempt, setAttempt] = useState({ ask: false });
  const last = useRef({ revision, attempt, cancel: (): void => {} });

  useEffect(() => {
    const edited = last.current.revision !== revision;
    const ask = last.current.attempt !== attempt && attempt.ask;
    const params: Params<C> & { offset?: number } = { ...JSON.parse(wanted), ticket: newId() };
    const { ticket } = params;
    let [current, running, cancelled] = [true, false, false];
    const cancel = (): void => {
      cancelled = true;
      // A cancel that fails leaves a preview that ends by itself.
      if (running) call("cancel_preview", { ticket }).catch(() => {});
    };
    last.current = { revision, attempt, cancel };

    const poll = async (): Promise<void> => {
      // A cancel can overtake the request that it is for, so it is repeated until that has ended.
      if (cancelled) cancel();
      const progress = await call("preview_progress", { ticket }).catch(() => null);
      if (!current || !running || !progress) return;
      const { latest } = progress;
      setState((shown) => (latest ? { preview: latest as Result<C>, offset: 0, progress } : { ...shown, progress }));
    };
    const load = async (): Promise<void> => {
      const polling = setInterval(poll, PROGRESS_MS);
      try {
        await synced();
        if (!current) return;
        running = true;
        const preview = await call(command, params, { ask });
        if (current) setState({ preview, offset: params.offset ?? 0 });
      } catch (error) {
        const refusal = {
          message: messageOf(error),
          untrusted: error instanceof BackendError ? error.untrusted : null,
        };
        if (current) setState(({ preview, offset }) => ({ preview, offset, refusal }));
      } finally {
        running = false;
        clearInterval(polling);
      }
    };

    const timer = edited ? setTimeout(load, DEBOUNCE_MS) : void load();
    return () => {
      current = false;
      clearTimeout(timer);
      cancel();
    };
  }, [command, wanted, revision, attempt]);

  return { ...state, cancel: () => last.current.cancel(), reload: (ask = false) => setAttempt({ ask }) };
}
