import { randomUUID } from "node:crypto";
import type { Context } from "aws-lambda";

/** What Lambda passes to a handler, for an invocation that must end by `deadline()`. */
export function lambdaContext(functionName: string, deadline: () => number): Context {
  const context: Partial<Context> = {
    functionName,
    awsRequestId: randomUUID(),
    getRemainingTimeInMillis: () => deadline() - Date.now(),
  };
  return context as Context;
}
