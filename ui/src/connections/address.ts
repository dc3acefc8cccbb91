/** An address as the fields that people know it by. */

export interface AddressParts {
  secure: boolean;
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
  /** The option that asks for TLS, where the scheme doesn't. */
  secureOption?: string;
  labels: Partial<Record<"path" | "user" | "password", string>>;
}

const ACCOUNT = { user: "User", password: "Password" };
const AWS_ACCOUNT = { user: "Access key ID", password: "Secret access key" };
const WEB: SystemForm["schemes"] = ["http", "https"];

export const SYSTEMS: Record<string, SystemForm> = {
  postgres: {
    example: "postgres://ann@db.example.com:5432/shop",
    schemes: ["postgres", "postgres"],
    secureOption: "sslmode=verify-full",
    labels: { path: "Database", ...ACCOUNT },
  },
  kafka: { example: "kafka://broker.example.com:9092", schemes: ["kafka", "kafkas"], labels: ACCOUNT },
  kinesis: { example: "https://kinesis.eu-west-1.amazonaws.com", schemes: WEB, labels: AWS_ACCOUNT },
  hbase: { example: "https://hbase.example.com:8080", schemes: WEB, labels: ACCOUNT },
  elasticsearch: { example: "https://search.example.com:9200", schemes: WEB, labels: ACCOUNT },
  s3: { example: "https://s3.eu-west-1.amazonaws.com", schemes: WEB, labels: AWS_ACCOUNT },
  hdfs: { example: "http://ann@namenode.example.com:9870", schemes: WEB, labels: { user: "User" } },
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

export function partsOf(address: string, { schemes, secureOption }: SystemForm): AddressParts {
  const pattern = /^(?:([\w+-]+):\/\/)?(?:([^:/?]*)(?::([^/?]*))?@)?([^/?]*)\/?([^?]*)\??(.*)$/s;
  const [, scheme, user = "", password = "", host = "", path = "", query = ""] = pattern.exec(address.trim()) ?? [];
  const options = query.split("&").filter(Boolean);
  return {
    secure: host === "" || (secureOption ? options.includes(secureOption) : scheme === schemes[1]),
    ...{ host, path, user: unescaped(user), password: unescaped(password) },
    options: options.filter((option) => option !== secureOption),
  };
}

export function addressOf(parts: AddressParts, { schemes, secureOption }: SystemForm): string {
  const password = parts.password && `:${escaped(parts.password)}`;
  const account = parts.user || password ? `${escaped(parts.user)}${password}@` : "";
  const wanted = parts.secure && secureOption ? [secureOption] : [];
  const isReplaced = (option: string): boolean => wanted.some((own) => own.split("=")[0] === option.split("=")[0]);
  const query = [...wanted, ...parts.options.filter((option) => !isReplaced(option))].join("&");
  const place = `${parts.host.trim()}${parts.path && `/${parts.path}`}${query && `?${query}`}`;
  return `${schemes[parts.secure ? 1 : 0]}://${account}${place}`;
}
