import middy from "@middy/core";
import * as z from "zod";
import { AdmissionReview, answerTo, MAX_REVIEW_BYTES } from "#clusters/admission-review.ts";
import type { Engine } from "#contract/engine.ts";
import { parseBody, readBody } from "#http/body.ts";
import { answerErrors, HttpError, type HttpEvent, type HttpResult, json } from "#http/errors.ts";
import type { Ports } from "#runtime/ports.ts";
import { defaultController } from "#runtime/scopes.ts";
import { type Route, review } from "#runtime/webhooks/review.ts";

const Segments = z.tuple([z.string(), z.string(), z.enum(["mutate", "validate", "probe"])]);

export function webhook(ports: Ports) {
  return middy<HttpEvent, HttpResult>()
    .use(answerErrors(ports.log))
    .handler(async (event) => {
      const route = webhookRoute(ports.engines, event);
      const { request } = parseBody(AdmissionReview, readBody(event, MAX_REVIEW_BYTES));
      const verdict = await review(ports, route, request);
      if (verdict.lacksSummary) throw new HttpError(503, "Tender cannot read the cluster's defaults now. Try again.");
      return json(200, answerTo(request, verdict));
    });
}

/** A webhook's URL ends in `ENGINE/CLUSTER/PHASE`. */
function webhookRoute(engines: readonly Engine[], { rawPath }: HttpEvent): Route {
  const { data: segments } = Segments.safeParse(rawPath.split("/").slice(-3));
  const engine = engines.find((one) => one.name === segments?.[0] && defaultController(one).webhooks);
  if (segments && engine) return { engine, cluster: segments[1], phase: segments[2] };
  throw new HttpError(404, "No such webhook. Its path ends in ENGINE/CLUSTER/mutate or ENGINE/CLUSTER/validate.");
}
