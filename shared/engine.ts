import type * as z from "zod";
import type { FieldError } from "#kube/field-errors.ts";
import type { Json, JsonObject } from "#kube/json.ts";
import type { Metadata, ObjectName, Resource } from "#kube/object.ts";
import type { LabelSelector } from "#kube/selectors.ts";

/** An engine is pure: it says what to watch, and turns a view of one scope into a plan. */
export interface Engine<Settings = unknown> {
  name: string;
  /** Which clusters get a scope. Every cluster by default. */
  runsOn?: "hub" | "member";
  /** Must accept `{}`. */
  settings: z.ZodType<Settings>;
  /** Every schema that a watch can name, so that ingest can reduce objects without a snapshot. */
  schemas: readonly z.ZodType<Fact>[];
  /** Asked again whenever facts change, so one watch may depend on what another shows. */
  watches(facts: Facts): Watch[];
  decide(view: View<Settings>): Plan;
  webhooks?: Webhooks<Settings>;
}

/** The part of an object that an engine reads. It is journalled, so it is plain JSON and holds no secret. */
export interface Fact {
  metadata: Metadata;
}

export interface Watch<F extends Fact = Fact> {
  resource: Resource;
  /**
   * Reduces an object to its fact. The watch is listed afresh when the schema's input shape or its `.meta()` changes,
   * so a change to a transform alone needs a new `.meta({ revision })`.
   */
  schema: z.ZodType<F>;
  namespace?: string;
  /** Watches this one object. */
  name?: string;
  /** A label selector. Objects that hold budget must be watched without one. */
  selector?: string;
  metadataOnly?: boolean;
  /** Reads as empty where the cluster does not serve the resource. Otherwise the scope waits for it. */
  optional?: boolean;
}

export interface Facts {
  /** In no particular order. A fact is immutable and keeps its identity until its object changes. */
  all<F extends Fact>(watch: Watch<F>): readonly F[];
  /** Keys of the objects whose latest version failed the schema. `all` still has their last readable fact, if any. */
  unreadable(watch: Watch): ReadonlySet<string>;
  /** Whether the cluster serves the resource. Undefined until the watch is listed. */
  isServed(watch: Watch): boolean | undefined;
}

export interface View<Settings = unknown> extends Facts {
  now: number;
  /** Keeps its identity until a setting changes. */
  settings: Settings;
  /** What each open claim on the watch's objects spends, by object key. It counts as spent. */
  claims(watch: Watch): ReadonlyMap<string, Json>;
  /** Whether writes to the object are held back for now, after failures. Budget set aside for it would lie idle. */
  isBackingOff(resource: Resource, name: ObjectName): boolean;
  /** What each task left behind, by task key. */
  memos: ReadonlyMap<string, { memo?: Json; wakeAt?: number }>;
}

export interface Plan {
  /** At most one for an object, the most urgent first. The runtime may send any subset, and then asks again. */
  writes: Write[];
  tasks: Task[];
  notes: Note[];
  /** Published for functions that read no snapshot. */
  summary?: Json;
  wakeAt?: number;
}

/** Why something waits. A subject has at most one note for each reason. */
export interface Note {
  /** As `describeObject` gives it. */
  subject: string;
  reason: string;
  message: string;
}

interface WriteBase {
  resource: Resource;
  /** One sentence for the history. It is journalled; the body never is. */
  reason: string;
  /** The field manager; `tender` by default. */
  manager?: string;
  /** Sent once the write has succeeded, if the scope's allowance permits. They are never journalled. */
  events?: readonly Event[];
}

/** A Kubernetes Event. */
export interface Event {
  type: "Normal" | "Warning";
  reason: string;
  message: string;
  /** The write's own target by default. */
  about?: { resource: Resource; target: ObjectName & Pick<Metadata, "uid"> };
}

export interface Create extends WriteBase {
  verb: "create";
  target: ObjectName;
  body: JsonObject;
}

/** One version of an object. A write to it is refused if the object has changed since. */
export type Version = ObjectName & Pick<Metadata, "uid" | "resourceVersion">;

export interface Update extends WriteBase {
  /** A JSON merge patch, or a forced server-side apply. The runtime adds the object's identity to the body. */
  verb: "merge" | "apply";
  target: Version;
  subresource?: "status";
  body: JsonObject;
  /** Makes the write a claim: journalled before it is sent, sent once, and shown in `View.claims` until settled. */
  spends?: Json;
}

export interface Delete extends WriteBase {
  verb: "delete";
  target: Version;
}

export type Write = Create | Update | Delete;

/** Work on one object whose next step depends on a cluster's answer. It must be safe to restart from the top. */
export interface Task {
  key: string;
  reason: string;
  /** Runs whenever a plan lists it and it is not running; repeats with the same reason and result back off. */
  run(io: Io): Promise<TaskResult>;
}

/** Replaces what the task left before, so an empty result clears it. */
export interface TaskResult {
  notes?: Note[];
  memo?: Json;
  wakeAt?: number;
}

/** A refusal is a value. Status 0 means that no answer came, so a write may or may not have landed. */
export type Answer<T = unknown> = { ok: true; value: T } | Refusal;

export interface Refusal {
  ok: false;
  status: number;
  /** Safe to journal: it has the server's own words only where the resource is quotable. */
  message: string;
  retryAfterMs?: number;
}

/** All that a task can reach. Only `decide` may spend a budget, so a task cannot claim. */
export interface Io {
  now(): number;
  get(resource: Resource, name: ObjectName): Promise<Answer>;
  list(resource: Resource, where?: { namespace?: string; selector?: string }): Promise<Answer<unknown[]>>;
  dryRun(write: Write): Promise<Answer>;
  /** In `observe` mode nothing is sent: the wish is noted, and the task ends there. */
  write(write: Write & { spends?: never }): Promise<Answer>;
  /** Journals the memo before a destructive step. */
  remember(memo: Json): Promise<void>;
}

/** Admission webhooks. They see no snapshot and no cluster: only the settings and the last plan's summary. */
export interface Webhooks<Settings = unknown> {
  entries(settings: Settings): WebhookEntry[];
  /** The summary costs a read of the table, so it is fetched only where this says so. */
  needsSummary(request: Review): boolean;
  /** `summary` is missing before the first plan, and while the table cannot be read. */
  review(request: Review, settings: Settings, summary: Json | undefined): Verdict;
}

/** Which writes the API server sends for review. */
export interface WebhookEntry {
  /** A DNS label, unique in its phase. */
  name: string;
  /** Creations are mutated; creations and updates are validated. */
  phase: "mutate" | "validate";
  group: string;
  versions: string[];
  resources: string[];
  namespaceSelector?: LabelSelector;
  objectSelector?: LabelSelector;
  /** The write goes ahead if the webhook does not answer. */
  optional?: boolean;
  /** For a status: what Tender itself writes under these field managers is not reviewed. */
  ownManagers?: string[];
}

export interface Review {
  phase: WebhookEntry["phase"];
  kind: string;
  /** Empty for a cluster-scoped object. */
  namespace: string;
  object: object;
  /** Missing on a creation. */
  oldObject?: object;
}

/** An empty verdict allows the object as it is. */
export interface Verdict {
  /** Any of these refuses the write. */
  problems?: FieldError[];
  /** The whole object as it should be stored. */
  defaulted?: object;
}
