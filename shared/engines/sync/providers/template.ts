import type { Entry, Finishing } from "../bundle.ts";
import { LIMITS } from "../limits.ts";
import { asMap } from "../manifests/canonical.ts";
import { decodeExact, type ExactMap } from "../manifests/exact.ts";
import { attempt, Flaw } from "../manifests/flaw.ts";
import { compile, type Surroundings, type Template } from "#jinja/render.ts";
import { lookUp } from "#jinja/values.ts";
import { manifestsIn } from "./file.ts";
import { type SecretReader, type SecretValues, secretNotFound } from "./secrets.ts";

/** Rendering does not wait: it stops at a secret that it lacks, and starts again once that is read. */
export class NeedsSecret extends Error {
  readonly path: string;
  readonly version: number | undefined;

  constructor(path: string, version: number | undefined) {
    super("A template needs a secret.");
    this.path = path;
    this.version = version;
  }
}

export const cannotRender = (flaw: Flaw, path: string) => flaw.under(`could not render template at path ${path}`);

/** Throws a `Flaw`, or what the surroundings throw. */
export function renderManifests(template: Template, surroundings: Surroundings, finishing: Finishing): ExactMap[] {
  const text = attempt(() => template(surroundings));
  if (text instanceof Flaw) throw cannotRender(text, finishing.path);
  const manifests = attempt(() => manifestsIn(text, finishing));
  if (!(manifests instanceof Flaw)) return manifests;
  throw new Flaw(`${manifests.message}, at line ${manifests.line} of what the template renders`, {
    detail: manifests.detail,
  });
}

export async function renderWithSecrets(
  entry: Extract<Entry, { form: "template" }>,
  readSecret: SecretReader,
): Promise<ExactMap[]> {
  const template = compile(entry.template, entry.extraCurly);
  const secrets = new Map<string, SecretValues | undefined>();
  const idOf = (path: string, version: number | undefined) => `${version}:${path}`;

  function vault(path: string, key: string, version?: number): string {
    // A path or a key that is built from one secret's value must not be shown.
    const isPublic = (name: string) => secrets.size <= 1 || entry.template.includes(name);
    if (!secrets.has(idOf(path, version))) {
      if (secrets.size < LIMITS.secretsPerTemplate) throw new NeedsSecret(path, version);
      throw new Flaw(`it reads more than the limit of ${LIMITS.secretsPerTemplate} secrets`);
    }
    const values = secrets.get(idOf(path, version));
    const shownPath = isPublic(path) ? path : "the one on this line";
    if (!values) throw secretNotFound(shownPath, version);
    const value = lookUp(values, key);
    if (value === undefined)
      throw new Flaw(`secret ${shownPath} has no ${entry.template.includes(key) ? `key ${key}` : "such key"}`);
    return value;
  }

  for (;;) {
    const { names, documents } = asMap(decodeExact(entry.context));
    const documentAt = (path: string) => lookUp(asMap(documents), path);
    try {
      return renderManifests(template, { names: asMap(names), documentAt, vault }, entry.finishing);
    } catch (error) {
      if (error instanceof Flaw) throw withPublicDetail(error, entry.template);
      if (!(error instanceof NeedsSecret)) throw error;
      secrets.set(idOf(error.path, error.version), await readSecret(error.path, error.version));
    }
  }
}

/** A detail that stands in the template's own text, such as an undefined name, is no secret. */
function withPublicDetail(flaw: Flaw, template: string): Flaw {
  return new Flaw(template.includes(flaw.detail ?? "") ? flaw.withDetail : flaw.message, { line: flaw.line });
}
