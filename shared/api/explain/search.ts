import { HttpError, ScopeFailure } from "#http/errors.ts";
import { didYouMean } from "#util/nearest.ts";
import { formatTime } from "#util/time.ts";
import { listOf } from "#util/words.ts";
import { controllerOf, defaultController, type Scope } from "#runtime/scopes.ts";
import type { ObjectRef } from "#kube/object.ts";
import { requireNamespace } from "#http/caller.ts";
import { freshnessOf } from "../reading/freshness.ts";
import { type MeantKind, readKind, unknownKind } from "../kinds.ts";
import { leftOutScopes } from "../reading/left-out.ts";
import type { Seen } from "../reading/reader.ts";
import type { Context } from "../route.ts";
import type { Explained, ExplainQuery } from "../routes/explain.ts";
import { kindAmong, type Located, type Searched, subjectsIn } from "./subjects.ts";

/** The caller's clock may be a little ahead. */
const CLOCK_SKEW_MS = 60_000;

type Search = (seen: Seen) => Searched;

/** Asks every engine, since any of them may know an object of any kind. */
export async function findExplanations(query: ExplainQuery, context: Context) {
  const { caller, confinement, ports, reader } = context;
  requireNamespace(caller, query.namespace);
  const meant = readKind(ports.engines, query.kind);
  const { readings, failures, outOfReach, unlisted } = await read(query, meant, context);
  const known = kindAmong(readings, meant);
  const kind = known ?? query.kind;
  if (kind === "Namespace") requireNamespace(caller, query.name);

  const visible = readings.flatMap(({ subjects }) => subjects).filter((subject) => confinement.shows(subject));
  const listed = visible.filter(({ namespace, name }) => name === query.name && isIn(namespace, query.namespace));
  requireOnePlace(listed);
  const namespace = listed[0] ? listed[0].namespace : query.namespace;
  async function ask(subject: ObjectRef): Promise<Explained[]> {
    const explaining = readings.map((reading) =>
      reader.attempt(reading.scope, () => explainIn(reading, subject, context)),
    );
    const answers = await Promise.all(explaining);
    failures.push(...answers.filter((answer) => answer instanceof ScopeFailure));
    return answers.flatMap((answer) => (answer instanceof ScopeFailure ? [] : answer));
  }
  const asked = await ask({ kind, namespace, name: query.name });
  // As with kubectl, a namespace does no harm to a kind that has none.
  const found = asked.length > 0 || namespace === undefined ? asked : await ask({ kind, name: query.name });
  requireOnePlace(found);

  const [first, ...others] = found;
  if (first) return { ...first, others, leftOut: leftOutScopes(failures) };
  if (failures[0]) throw new HttpError(503, failures[0].message);
  if (outOfReach) throw outOfReach;
  throw known ? notFound(kind, query, visible, unlisted) : unknownKind(ports.engines, query.kind);
}

/** A scope that cannot be read matters only if no other has the object. */
async function read(query: ExplainQuery, meant: MeantKind, context: Context) {
  const scopes = (await context.reader.scopes(query)).filter(({ engine }) => defaultController(engine).reporting);
  // Nothing is told from a partial view, just as nothing is decided from one.
  const isWhole = ({ scope, snapshot }: Seen) => freshnessOf(scope, snapshot, []).asOf !== undefined;
  const search: Search = (seen) => ({ ...seen, subjects: isWhole(seen) ? subjectsIn(seen, meant) : [] });
  const { seen, failures } = await (query.at === undefined
    ? context.reader.readEach(scopes, search)
    : replay(scopes, Date.parse(query.at), search, context));
  const searched = seen.flatMap((result): Searched | [] => (result instanceof HttpError ? [] : result));
  return {
    readings: searched.filter(isWhole),
    unlisted: searched.filter((one) => !isWhole(one)).map(({ scope }) => scope.id),
    outOfReach: seen.find((result) => result instanceof HttpError),
    failures,
  };
}

function replay(scopes: readonly Scope[], at: number, search: Search, { reader, ports }: Context) {
  const now = ports.clock.now();
  if (at > now + CLOCK_SKEW_MS) throw new HttpError(400, `at: ${formatTime(at)} has not come yet. Give a past time.`);
  return reader.attemptEach(scopes, async (scope) => {
    const past = await reader.readAt(scope, Math.min(at, now));
    if (!("earliest" in past)) return search(past);
    const earliest = formatTime(past.earliest);
    return new HttpError(
      410,
      `The journal of ${scope.id} can be replayed only from ${earliest}. Ask for a later time.`,
    );
  });
}

function explainIn({ scope, statusView }: Seen, subject: ObjectRef, { caller, confinement }: Context): Explained[] {
  const { cluster, engine } = scope;
  const { reporting } = controllerOf(scope);
  const kind = reporting?.kinds.find((own) => own.kind === subject.kind);
  if (kind && kind.namespaced !== (subject.namespace !== undefined)) return [];
  const explanation = reporting?.explain(statusView, subject, caller.maySee);
  if (!explanation || !confinement.shows(explanation)) return [];
  const { state, health, since, message, lines, remedies, related } = explanation;
  const where = { cluster, engine: engine.name, mode: statusView.mode };
  return [{ ...subject, ...where, state, health, since, message, lines, remedies, related }];
}

function isIn(namespace: string | undefined, wanted: string | undefined): boolean {
  return namespace === undefined || wanted === undefined || namespace === wanted;
}

function requireOnePlace(found: readonly Located[]): void {
  const choices = [
    { what: "clusters", flag: "--cluster", names: new Set(found.map(({ cluster }) => cluster)) },
    { what: "namespaces", flag: "-n", names: new Set(found.flatMap(({ namespace }) => namespace ?? [])) },
  ].filter(({ names }) => names.size > 1);
  if (choices.length === 0) return;
  const places = choices.map(({ what, names }) => `${what} ${listOf([...names].sort())}`).join(" and in ");
  const flags = choices.map(({ flag }) => flag).join(" and ");
  throw new HttpError(409, `There is a ${found[0]?.kind} named ${found[0]?.name} in ${places}. Choose with ${flags}.`);
}

function notFound(
  kind: string,
  { namespace, name, at }: ExplainQuery,
  visible: readonly Located[],
  unlisted: string[],
): HttpError {
  const elsewhere = visible.flatMap((other) => (other.name === name ? (other.namespace ?? []) : []));
  const near = visible.filter((other) => isIn(other.namespace, namespace)).map((other) => other.name);
  const hint = elsewhere.length > 0 ? ` There is one in ${listOf([...new Set(elsewhere)])}.` : didYouMean(name, near);
  const where = namespace === undefined ? "" : ` in namespace ${namespace}`;
  const knows = at === undefined ? "Tender knows" : `At ${formatTime(Date.parse(at))}, Tender knew`;
  const caveat = unlisted.length > 0 ? ` It had no whole view of ${listOf(unlisted)}.` : "";
  return new HttpError(404, `${knows} no ${kind} named ${name}${where}.${hint || caveat}`);
}
