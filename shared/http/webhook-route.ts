import * as z from "zod";
import type { Engine } from "#contract/engine.ts";
import type { Route } from "#runtime/webhooks/review.ts";
import { defaultController } from "#runtime/scopes.ts";
import { HttpError, type HttpEvent } from "./errors.ts";

const Segments = z.tuple([z.string(), z.string(), z.enum(["mutate", "validate", "probe"])]);

/** A webhook's URL ends in `ENGINE/CLUSTER/PHASE`. */
export function webhookRoute(engines: readonly Engine[], { rawPath }: HttpEvent): Route {
  const { data: segments } = Segments.safeParse(rawPath.split("/").slice(-3));
  const engine = engines.find((one) => one.name === segments?.[0] && defaultController(one).webhooks);
  if (segments && engine) return { engine, cluster: segments[1], phase: segments[2] };
  throw new HttpError(404, "No such webhook. Its path ends in ENGINE/CLUSTER/mutate or ENGINE/CLUSTER/validate.");
}
