import { randomUUID } from "node:crypto";
import type { Context } from "aws-lambda";
import type { Log } from "#runtime/log.ts";

export type LambdaHandler<Event, Result> = (event: Event, context: Context) => Promise<Result>;

/** What Lambda passes to a handler, for an invocation that must end by `deadline()`. */
export function lambdaContext(functionName: string, deadline: () => number): Context {
  const context: Partial<Context> = {
    functionName,
    awsRequestId: randomUUID(),
    getRemainingTimeInMillis: () => deadline() - Date.now(),
  };
  return context as Context;
}

/** Logs each invocation and how long it took, as Lambda does. */
export function withInvocationLog<Event, Result>(
  log: Log,
  name: string,
  handler: LambdaHandler<Event, Result>,
): LambdaHandler<Event, Result> {
  return (event, context) => {
    const began = performance.now();
    return handler(event, context).finally(() =>
      log.debug("Invoked", { name, ms: Math.ceil(performance.now() - began) }),
    );
  };
}
