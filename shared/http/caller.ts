import type { StoredRegistry } from "#clusters/stored-registry.ts";
import { hashToken, type Role } from "#clusters/tokens.ts";
import type { MaySee } from "#contract/reporting.ts";
import { HttpError, type HttpEvent } from "./errors.ts";

export interface Caller {
  /** The name of its token. */
  name: string;
  role: Role;
  /** Set where it is confined to these. */
  namespaces: readonly string[] | undefined;
  maySee: MaySee;
}

export async function callerOf(registry: StoredRegistry, { headers }: HttpEvent, needed: Role): Promise<Caller> {
  const [, token] = /^Bearer +(\S+)$/i.exec(headers.authorization ?? "") ?? [];
  if (!token) throw new HttpError(401, "This route needs a token. Send it as Authorization: Bearer TOKEN.");
  const hash = hashToken(token);
  const record = (await registry.tokens()).find((candidate) => candidate.hash === hash);
  if (!record) throw new HttpError(401, "The token is unknown or revoked. An operator can run: tender token create");

  const { name, role, namespaces } = record;
  if (needed === "operator" && role !== "operator") {
    throw new HttpError(403, `Token ${name} is a viewer's, and this needs an operator's.`);
  }
  return { name, role, namespaces, maySee: (namespace) => namespaces?.includes(namespace) ?? true };
}

export function requireNamespace({ name, namespaces, maySee }: Caller, namespace: string | undefined): void {
  if (namespace === undefined || maySee(namespace)) return;
  throw new HttpError(403, `Token ${name} cannot see namespace ${namespace}, only ${namespaces?.join(", ")}.`);
}
