import pLimit from "p-limit";
import type { Engine } from "#contract/engine.ts";
import { namespaceOfRef } from "#contract/reporting.ts";
import { didYouMean } from "#util/nearest.ts";
import { defaultController } from "#runtime/scopes.ts";
import type { ObjectRef } from "#kube/object.ts";
import { readObjectRef } from "#journal/names.ts";
import { Bookmark } from "./bookmark.ts";
import { happeningsOf, type Step } from "./happenings.ts";
import { didYouMeanKind, type MeantKind, readKind } from "../kinds.ts";
import { MAX_PAGE_CHARACTERS } from "#http/paging.ts";
import { leftOutScopes } from "../reading/left-out.ts";
import type { Context } from "../route.ts";
import type { Happening, HistoryQuery } from "../routes/history.ts";

/** With less time left, a search ends its page early and says where to go on. */
const RESERVE_MS = 10_000;
const CONCURRENCY = 16;

/** Merges the scopes' journals, newest first. */
export async function readHistory(query: HistoryQuery, { ports, confinement, reader, timeLeft }: Context) {
  const { seen: readings, failures } = await reader.readEach(await reader.scopes(query), (reading) => reading);
  const search = new Search(query, ports.engines);
  const bookmark = new Bookmark(query.continue);
  const since = query.since === undefined ? 0 : Date.parse(query.since);

  const items: Happening[] = [];
  let characters = 0;
  let hidden = 0;
  let isCutShort = false;
  const streams = readings.map(({ scope }) => happeningsOf(ports.table, scope.id, since, bookmark.in(scope.id)));
  for await (const step of newestFirst(streams)) {
    isCutShort = items.length === query.limit || characters > MAX_PAGE_CHARACTERS || timeLeft() < RESERVE_MS;
    if (isCutShort) break;
    bookmark.advanceTo(step);
    const { happening, about = [] } = step;
    if (!happening) continue;
    confinement.learn(readObjectRef(happening.subject));
    const isShown = about.every((subject) => confinement.showsSubject(subject));
    if (!search.matches(about)) {
      if (isShown) search.recordNearMiss(about);
    } else if (isShown) {
      items.push(happening);
      characters += JSON.stringify(happening).length;
    } else if (query.name === undefined) hidden++;
  }
  return {
    items,
    continue: isCutShort ? bookmark.toString() : undefined,
    hidden,
    leftOut: leftOutScopes(failures),
    hint: (items.length === 0 && search.hint.trim()) || undefined,
  };
}

/** What a query asks for, and what it may have meant. */
class Search {
  readonly #query: HistoryQuery;
  readonly #engines: readonly Engine[];
  readonly #kind: MeantKind | undefined;
  readonly #otherNames = new Set<string>();

  constructor(query: HistoryQuery, engines: readonly Engine[]) {
    this.#query = query;
    this.#engines = engines;
    this.#kind = query.kind === undefined ? undefined : readKind(engines, query.kind);
  }

  matches(about: string[]): boolean {
    const { namespace, name } = this.#query;
    const kind = this.#kind?.named;
    const concerns = (other: ObjectRef) =>
      kind &&
      name &&
      this.#engines.some((engine) => defaultController(engine).reporting?.concerns?.({ kind, namespace, name }, other));
    return about
      .map(readObjectRef)
      .some((one) => (this.#isNear(one) && one.name === (name ?? one.name)) || concerns(one));
  }

  recordNearMiss(about: string[]): void {
    for (const subject of about.map(readObjectRef)) if (this.#isNear(subject)) this.#otherNames.add(subject.name);
  }

  get hint(): string {
    const { kind, name } = this.#query;
    if (name !== undefined && this.#otherNames.size > 0) return didYouMean(name, [...this.#otherNames]);
    return kind === undefined || this.#kind?.named ? "" : didYouMeanKind(this.#engines, kind);
  }

  /** Of the kind and in the namespace that are asked for. */
  #isNear(subject: ObjectRef): boolean {
    const { namespace } = this.#query;
    const isInside = namespace === undefined || (namespaceOfRef(subject) ?? namespace) === namespace;
    return isInside && (this.#kind?.isMeant(subject.kind) ?? true);
  }
}

async function* newestFirst(streams: AsyncIterator<Step, void>[]): AsyncIterable<Step> {
  const next = async (stream: AsyncIterator<Step, void>) => ({ stream, step: (await stream.next()).value });
  const heads = await pLimit(CONCURRENCY).map(streams, next);
  while (true) {
    const at = Math.max(...heads.map(({ step }) => step?.at ?? -1));
    const head = heads.find(({ step }) => step?.at === at);
    if (!head?.step) return;
    yield head.step;
    Object.assign(head, await next(head.stream));
  }
}
