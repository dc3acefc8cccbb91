import type { Serving } from "../api/generated";

export type Route = "rules" | "streams";

/** One word of a POSIX shell, in which nothing is expanded. */
const quoted = (text: string): string => `'${text.replaceAll("'", "'\\''")}'`;

export function urlOf({ address, client, target }: Serving, route: Route, name: string): string {
  return new URL(`/${[route, client, target, name].map(encodeURIComponent).join("/")}`, address ?? undefined).href;
}

/** Without a token, the line takes it from the environment, as the server did. */
export function curlLine(url: string, token: string | null, body: string): string {
  const authorization =
    token === null ? '"Authorization: Bearer $FLOWLOOM_TOKEN"' : quoted(`Authorization: Bearer ${token}`);
  return `curl ${quoted(url)} -H ${authorization} -H 'Content-Type: application/json' --data-raw ${quoted(body)}`;
}
