import { type Batch, MAX_BATCH_BYTES, MAX_BATCH_EVENTS } from "#clusters/bridge-protocol.ts";
import { groupBy } from "#util/group-by.ts";
import { stringifyJson } from "#util/json.ts";

const MAX_BUFFER_BYTES = 32 * 2 ** 20;
/** A batch ends once it has passed this size, which leaves room for one more object of any size. */
const FULL_BATCH_BYTES = MAX_BATCH_BYTES / 8;
const MAX_EVENT_BYTES = (MAX_BATCH_BYTES / 4) * 3;

type Gap = Batch["gaps"][number];

interface QueuedEvent {
  watch: string;
  namespace: string | undefined;
  json: string;
  bytes: number;
  /** How many were added before it. */
  index: number;
}

/** Events that wait to be sent. Whatever does not fit becomes a gap, which a list then fills. */
export class Outbox {
  readonly #maxBytes: number;
  #events: QueuedEvent[] = [];
  #bytes = 0;
  readonly #gaps = new Map<string, { gap: Gap; after: number }>();
  #added = 0;

  constructor(maxBytes = MAX_BUFFER_BYTES) {
    this.#maxBytes = maxBytes;
  }

  get isEmpty(): boolean {
    return this.#events.length === 0 && this.#gaps.size === 0;
  }

  addEvent(event: Batch["events"][number]): void {
    const json = stringifyJson(event);
    const bytes = Buffer.byteLength(json);
    if (bytes > MAX_EVENT_BYTES) return this.addGap({ watch: event.watch });
    this.#events.push({
      watch: event.watch,
      namespace: event.object.metadata.namespace,
      json,
      bytes,
      index: this.#added++,
    });
    this.#bytes += bytes;
    if (this.#bytes <= this.#maxBytes) return;
    for (const { watch } of this.#events.splice(0)) this.addGap({ watch });
    this.#bytes = 0;
  }

  addGap(gap: Gap): void {
    this.#gaps.set(gap.watch, { gap, after: this.#added });
  }

  /** Takes out the next batch as a request body, with the watches that its events and gaps belong to. */
  take(watching: string[]): { body: string; count: number; watches: Set<string> } {
    const events = this.#nextEvents();
    const taken = new Set(events);
    this.#events = this.#events.filter((event) => !taken.has(event));
    for (const { bytes } of events) this.#bytes -= bytes;
    // A gap waits for the events before it: after an etcd restore they are false, and its list must replace them.
    const sent = this.#events[0]?.index ?? this.#added;
    const gaps = [...this.#gaps.values()].flatMap(({ gap, after }) => (after <= sent ? [gap] : []));
    for (const { watch } of gaps) this.#gaps.delete(watch);

    const rest = `"gaps":${JSON.stringify(gaps)},"watching":${JSON.stringify(watching)}`;
    return {
      body: `{"events":[${events.map(({ json }) => json).join()}],${rest}}`,
      count: events.length,
      watches: new Set([...events, ...gaps].map(({ watch }) => watch)),
    };
  }

  /** Where a batch cannot hold them all, namespaces take turns. The chosen ones keep their order. */
  #nextEvents(): QueuedEvent[] {
    const ranked = [...groupBy(this.#events, ({ namespace }) => namespace).values()]
      .flatMap((own) => own.map((event, rank) => ({ event, rank })))
      .sort((a, b) => a.rank - b.rank);
    const events: QueuedEvent[] = [];
    let bytes = 0;
    for (const { event } of ranked) {
      if (bytes > FULL_BATCH_BYTES || events.length === MAX_BATCH_EVENTS) break;
      bytes += event.bytes;
      events.push(event);
    }
    return events.sort((a, b) => a.index - b.index);
  }
}
