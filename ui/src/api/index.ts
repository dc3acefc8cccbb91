import { isTauri } from "@tauri-apps/api/core";
import { confirm } from "../ui/dialogs";
import { type Backend, BackendError, unwrap } from "./backend";
import { browserBackend } from "./browser";
import { desktopBackend } from "./desktop";
import type { Commands } from "./generated";
import { parse, stringify } from "./json";

export { BackendError, baseName, type ChosenFile, messageOf } from "./backend";

export type Command = keyof Commands;
export type Params<C extends Command> = Commands[C]["params"];
export type Result<C extends Command> = Commands[C]["result"];

export const backend: Backend = isTauri() ? desktopBackend : browserBackend;

/** These replies hold no rule: their records are text, and their numbers are measurements. */
const MEASURED = /^preview|^list_cases$|^model_reports$|^bench$|^explain$|^funnel$|^try_text$|_runs?$|^run_|_calls?$/;

const trustQuestions = new Map<string, Promise<boolean>>();

/** Calls that are refused for the same reason share one dialog. */
function askTrust(asks: string[]): Promise<boolean> {
  const key = asks.join("\n");
  const ask = async (): Promise<boolean> => {
    const allowed = await confirm({
      title: "Allow access outside the project?",
      description: "A rule asks for what is listed here. Allow it only if you trust whoever made the rule.",
      items: asks,
      action: "Allow",
    });
    if (allowed) await call("trust", { asks });
    return allowed;
  };
  const answer = trustQuestions.get(key) ?? ask().finally(() => trustQuestions.delete(key));
  trustQuestions.set(key, answer);
  return answer;
}

/** When the attempt is refused for want of trust, the user is asked and it is made again. */
export async function askingTrust<T>(attempt: () => Promise<T>): Promise<T> {
  try {
    return await attempt();
  } catch (error) {
    const asks = error instanceof BackendError && error.untrusted;
    if (asks && asks.length > 0 && (await askTrust(asks))) return askingTrust(attempt);
    throw error;
  }
}

/** Runs a backend command, and throws its refusal. It asks for trust, unless `ask` is false. */
export function call<C extends Command>(command: C, params: Params<C>, { ask = true } = {}): Promise<Result<C>> {
  const send = async (): Promise<Result<C>> => {
    const reply = await backend.send(command, stringify(params));
    return unwrap(MEASURED.test(command) ? JSON.parse(reply) : parse(reply));
  };
  return ask ? askingTrust(send) : send();
}
