import * as z from "zod";
import type { Batch } from "#clusters/bridge-protocol.ts";
import { isTooDeep } from "#clusters/live-object.ts";
import type { ClusterRecord } from "#clusters/registry.ts";
import {
  isRelayToken,
  objectEventOf,
  Reference,
  type Relayed,
  RelayedBatch,
  WholeObject,
} from "#clusters/relay-protocol.ts";
import { clusterWithKey, type KeyPorts } from "#runtime/ingest/keys.ts";
import { mayBeRounded } from "#util/json.ts";
import { checked, parseEvents } from "./body.ts";
import { HttpError, type HttpEvent } from "./errors.ts";

const STRUCTURED = /^application\/cloudevents/i;
const KNATIVE_TYPE = /^dev\.knative\.apiserver\.(resource|ref)\.(add|update|delete)$/;

const CloudEvent = z.object({
  specversion: z.literal("1.0", "Tender takes version 1.0 of CloudEvents"),
  type: z.string().regex(KNATIVE_TYPE, "Tender takes the events of Knative's ApiServerSource, dev.knative.apiserver.*"),
  tendercluster: z.string().default(""),
  tendertoken: z.string().default(""),
  data: z.unknown().optional(),
  data_base64: z.base64().optional(),
});

/** The stack's rule lets through only sources with this prefix. The cluster's name follows it. */
const SOURCE_PREFIX = "tender.";

const BusEvent = z.object({ source: z.string(), detail: z.looseObject({ token: z.string().default("") }) });

export function isCloudEvent({ headers }: HttpEvent): boolean {
  return headers["ce-specversion"] !== undefined || STRUCTURED.test(headers["content-type"] ?? "");
}

/** In structured mode the body holds the attributes too; in binary mode they are `ce-` headers. */
export async function readCloudEvent(ports: KeyPorts, { headers }: HttpEvent, body: Buffer) {
  const isStructured = STRUCTURED.test(headers["content-type"] ?? "");
  if (isStructured && !/^application\/cloudevents\+json/i.test(headers["content-type"] ?? "")) {
    throw new HttpError(415, "Send one event at a time, in binary mode or as application/cloudevents+json.");
  }
  const attributes = Object.entries(headers).flatMap(([name, value]) =>
    name.startsWith("ce-") ? [[name.slice(3), value]] : [],
  );
  const event = isStructured ? parseEvents(CloudEvent, body) : checked(CloudEvent, Object.fromEntries(attributes));
  const cluster = await relayingCluster(ports, event.tendercluster, event.tendertoken, "tendercluster and tendertoken");

  const encoded = isStructured ? event.data_base64 && Buffer.from(event.data_base64, "base64") : body;
  const data = <T>(schema: z.ZodType<T>) =>
    encoded ? parseEvents(schema, encoded) : checked(z.object({ data: schema }), event).data;
  const type = event.type.endsWith(".delete") ? "DELETED" : "MODIFIED";
  const objectEvent = event.type.includes(".ref.") ? data(Reference) : objectEventOf(type, data(WholeObject));
  return { cluster, relayed: { events: [], gaps: [], objectEvents: [objectEvent] } };
}

/** An event from the stack's EventBridge rule. */
export async function readBusEvent(ports: KeyPorts, event: unknown) {
  const { source, detail } = checked(BusEvent, event);
  const name = source.startsWith(SOURCE_PREFIX) ? source.slice(SOURCE_PREFIX.length) : "";
  const cluster = await relayingCluster(ports, name, detail.token, "source and detail.token");
  return { cluster, relayed: withoutRounded(checked(z.object({ detail: RelayedBatch }), event).detail) };
}

/** Lambda has parsed the event already, and rounded any integer over 53 bits. Only a list can give such an object whole. */
function withoutRounded({ events, gaps, objectEvents }: Relayed): Relayed {
  const isRounded = ({ type, object }: Omit<Batch["events"][number], "watch">) =>
    type !== "DELETED" && !isTooDeep(object) && mayBeRounded(object);
  const toList = new Set(events.filter(isRounded).map(({ watch }) => watch));
  return {
    events: events.filter((event) => !isRounded(event)),
    gaps: [...gaps, ...[...toList].map((watch) => ({ watch }))],
    objectEvents: objectEvents.map(({ change, ...reference }) =>
      change && isRounded(change) ? reference : { ...reference, change },
    ),
  };
}

async function relayingCluster(ports: KeyPorts, name: string, token: string, fields: string): Promise<ClusterRecord> {
  const cluster = await clusterWithKey(ports, name, (key) => isRelayToken(key, token));
  if (cluster) return cluster;
  throw new HttpError(401, `The event does not carry the relay token of a registered cluster. Check its ${fields}.`);
}
