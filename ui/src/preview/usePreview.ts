import { useEffect, useRef, useState } from "react";
import { BackendError, call, messageOf, type Params, type Result } from "../api";
import type { Preview } from "../api/generated";
import { useRevision } from "../store/document";
import { newId } from "../store/rules";
import { synced } from "../store/sync";

const DEBOUNCE_MS = 120;
/** A preview that is quicker than this shows no progress. */
const PROGRESS_MS = 250;

export interface Previewing {
  /** The last records that came. After a refusal they are out of date. */
  preview?: Preview;
  /** The offset that `preview` was asked for with. */
  offset: number;
  refusal?: { message: string; untrusted: string[] | null };
  /** Set while a preview is taking long. */
  progress?: NonNullable<Result<"preview_progress">>;
  cancel(): void;
  /** With `ask`, the user is asked to allow what the rule needs. */
  reload(ask?: boolean): void;
}

/** The records at a shape or in a data set. It asks at once, and again after each pause in editing. */
export function usePreview(request: Omit<Params<"preview">, "ticket">): Previewing {
  const revision = useRevision();
  const wanted = JSON.stringify(request);
  const [state, setState] = useState<Pick<Previewing, "preview" | "offset" | "refusal" | "progress">>({ offset: 0 });
  const [attempt, setAttempt] = useState({ ask: false });
  const last = useRef({ revision, attempt, cancel: (): void => {} });

  useEffect(() => {
    const edited = last.current.revision !== revision;
    const ask = last.current.attempt !== attempt && attempt.ask;
    const params: Params<"preview"> = { ...JSON.parse(wanted), ticket: newId() };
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
      if (current && running && progress) setState((shown) => ({ ...shown, progress }));
    };
    const load = async (): Promise<void> => {
      const polling = setInterval(poll, PROGRESS_MS);
      try {
        await synced();
        if (!current) return;
        running = true;
        const preview = await call("preview", params, { ask });
        if (current) setState({ preview, offset: params.offset });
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
  }, [wanted, revision, attempt]);

  return { ...state, cancel: () => last.current.cancel(), reload: (ask = false) => setAttempt({ ask }) };
}
