import { win32 } from "node:path";
import { parseArgs } from "node:util";
import * as z from "zod";
import { parseOrThrow } from "#util/errors.ts";

const Exec = z.object({
  command: z.string(),
  args: z.array(z.string()).nullish(),
  env: z.array(z.object({ name: z.string(), value: z.string() })).nullish(),
});

const EksIdentity = z.object({
  cluster: z.string("give --cluster-name").regex(/^[\w.-]{1,100}$/, "it is not the name of an EKS cluster"),
  /** The function's own by default. */
  region: z
    .string()
    .regex(/^[a-z]+(-[a-z]+)+-\d+$/, "it is not an AWS region")
    .optional(),
  /** Without one, the function signs in as its own role. */
  role: z
    .string()
    .regex(/^arn:[a-z-]+:iam::\d{12}:role\/[\w+=,.@/-]+$/, "it is not the ARN of an IAM role")
    .optional(),
});
export type EksIdentity = z.infer<typeof EksIdentity>;

/** With IPv4 or both stacks, in China or elsewhere. */
const EKS_HOST = /\.(eks\.amazonaws\.com(\.cn)?|api\.aws|api\.amazonwebservices\.com\.cn)$/;

/** The token is signed with a function's own role. Whoever stores a kubeconfig could otherwise have it sent to them. */
export function requireEksServer(cluster: { server: string; "proxy-url"?: string }): void {
  const { protocol, hostname } = new URL(cluster.server);
  const isEks = protocol === "https:" && EKS_HOST.test(hostname);
  if ((isEks || hostname === "127.0.0.1") && !cluster["proxy-url"]) return;
  throw new Error(
    "an EKS token is sent only straight to an EKS endpoint; " +
      "use the server that `aws eks update-kubeconfig` writes and no proxy-url, or else a token or a client certificate",
  );
}

const TOKEN_COMMANDS = new Set(["aws eks get-token", "aws-iam-authenticator token"]);
const FLAGS = {
  "cluster-name": { type: "string" },
  "cluster-id": { type: "string", short: "i" },
  "role-arn": { type: "string" },
  role: { type: "string", short: "r" },
  region: { type: "string" },
  // These concern only the machine that the stanza was written on.
  output: { type: "string" },
  profile: { type: "string" },
} as const;

/** Reads the `exec` stanza that `aws eks update-kubeconfig` or eksctl writes, and refuses any other. */
export function eksIdentity(stanza: unknown): EksIdentity {
  const exec = Exec.safeParse(stanza).data;
  const { values, positionals } = parseArgs({ args: exec?.args ?? [], options: FLAGS, strict: false });
  const program = win32.basename(exec?.command ?? "", ".exe");
  if (
    !TOKEN_COMMANDS.has([program, ...positionals].join(" ")) ||
    Object.keys(values).some((flag) => !(flag in FLAGS))
  ) {
    throw new Error(
      "its user runs a program, which Tender never does for a stored kubeconfig; " +
        "use a token, a client certificate, or the stanza that `aws eks update-kubeconfig` writes",
    );
  }
  const given = {
    cluster: values["cluster-name"] ?? values["cluster-id"],
    region: values.region ?? exec?.env?.find(({ name }) => /^AWS_(DEFAULT_)?REGION$/.test(name))?.value,
    role: values["role-arn"] ?? values.role,
  };
  return parseOrThrow(EksIdentity, given, "its EKS stanza's ");
}
