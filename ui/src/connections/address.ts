/** An address as the fields that people know it by. */

interface AddressParts {
  secure: boolean;
  /** As written, and whether it checks the server's certificate. It stays until the user switches that. */
  given?: { scheme: string; secure: boolean };
  /** With its port. Kafka may have several, with commas between them. */
  host: string;
  path: string;
  user: string;
  password: string;
  /** As written, for those that have no field. */
  options: string[];
}

export interface SystemForm {
  example: string;
  schemes: [plain: string, secure: string];
  /** The options that turn TLS off and on, where the scheme doesn't. */
  modes?: [plain: string, secure: string];
  /** Whether an address that doesn't say goes to other machines without TLS. */
  plainByDefault?: boolean;
  labels: Partial<Record<"path" | "user" | "password", string>>;
}

const ACCOUNT = { user: "User", password: "Password" };
const AWS_ACCOUNT = { user: "Access key ID", password: "Secret access key" };
const WEB: SystemForm["schemes"] = ["http", "https"];

export const SYSTEMS: Record<string, SystemForm> = {
  postgres: {
    example: "postgres://ann@db.example.com:5432/shop",
    schemes: ["postgres", "postgres"],
    modes: ["sslmode=disable", "sslmode=verify-full"],
    labels: { path: "Database", ...ACCOUNT },
  },
  kafka: {
    example: "kafka://broker.example.com:9092",
    schemes: ["kafka", "kafkas"],
    plainByDefault: true,
    labels: ACCOUNT,
  },
  kinesis: { example: "https://kinesis.eu-west-1.amazonaws.com", schemes: WEB, labels: AWS_ACCOUNT },
  hbase: { example: "https://hbase.example.com:8080", schemes: WEB, labels: ACCOUNT },
  elasticsearch: { example: "https://search.example.com:9200", schemes: WEB, labels: ACCOUNT },
  s3: { example: "https://s3.eu-west-1.amazonaws.com", schemes: WEB, labels: AWS_ACCOUNT },
  hdfs: {
    example: "http://ann@namenode.example.com:9870",
    schemes: WEB,
    plainByDefault: true,
    labels: { user: "User" },
  },
};

/** There is none for a local path. */
export function remoteFileForm(path: string): SystemForm | undefined {
  const [, s3, hdfs] = /^(?:(s3[an]?)|((?:s?web)?hdfs)):\/\//i.exec(path) ?? [];
  return s3 ? SYSTEMS.s3 : hdfs ? SYSTEMS.hdfs : undefined;
}

const PLACEHOLDER = /(\$\{[^}]*\})/;

/** Placeholders stay as they are. */
const escaped = (text: string): string =>
  text
    .split(PLACEHOLDER)
    .map((part, index) => (index % 2 === 1 ? part : encodeURIComponent(part)))
    .join("");

function unescaped(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])(:\d+)?$/i;
const TLS_SCHEME = /^(https|kafkas|swebhdfs)$|(ssl|tls)$/i;
const TLS_OPTION = /^(sslmode|tls|ssl|security[._]protocol)(=|$)/i;
const SAYS_YES = /^(tls|ssl)(=true|=)?$|ssl$|=verify-full$/i;
const CERTIFICATE = /^(ca|sslrootcert|ssl[._]ca[._]location)=/i;

function isSecure(scheme: string, host: string, options: string[], form: SystemForm): boolean {
  const said = options.find((option) => TLS_OPTION.test(option));
  if (said) return SAYS_YES.test(said);
  if (TLS_SCHEME.test(scheme) || options.some((option) => CERTIFICATE.test(option))) return true;
  return !(scheme.toLowerCase() === "http" || form.plainByDefault || LOOPBACK.test(host));
}

export function partsOf(address: string, form: SystemForm): AddressParts {
  const pattern = /^(?:([\w+-]+):\/\/)?(?:([^:/?]*)(?::([^/?]*))?@)?([^/?]*)\/?([^?]*)\??(.*)$/s;
  const [, scheme = "", user = "", password = "", host = "", path = "", query = ""] =
    pattern.exec(address.trim()) ?? [];
  const options = query.split("&").filter(Boolean);
  const secure = host === "" || isSecure(scheme, host, options, form);
  const given = host === "" ? undefined : { scheme, secure };
  return { secure, given, host, path, user: unescaped(user), password: unescaped(password), options };
}

export function addressOf(parts: AddressParts, { schemes, modes }: SystemForm): string {
  const password = parts.password && `:${escaped(parts.password)}`;
  const account = parts.user || password ? `${escaped(parts.user)}${password}@` : "";
  const [kept, way] = [parts.given?.secure === parts.secure ? parts.given : undefined, parts.secure ? 1 : 0] as const;
  const stays = (option: string): boolean => !TLS_OPTION.test(option) && (parts.secure || !CERTIFICATE.test(option));
  const query = (kept ? parts.options : [...(modes ? [modes[way]] : []), ...parts.options.filter(stays)]).join("&");
  const scheme = kept?.scheme ?? schemes[way];
  return `${scheme && `${scheme}://`}${account}${parts.host.trim()}${parts.path && `/${parts.path}`}${query && `?${query}`}`;
}
