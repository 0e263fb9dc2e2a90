import middy from "@middy/core";
import { AdmissionReview, answerTo, MAX_REVIEW_BYTES } from "#clusters/admission-review.ts";
import { parseBody, readBody } from "#http/body.ts";
import { answerErrors, HttpError, type HttpEvent, type HttpResult, json } from "#http/errors.ts";
import { webhookRoute } from "#http/webhook-route.ts";
import type { Ports } from "#runtime/ports.ts";
import { review } from "#runtime/webhooks/review.ts";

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
