import type { Context } from "aws-lambda";
import { resync } from "#functions/resync.ts";
import { repack } from "./mirrored-store.ts";
import { awsPorts } from "./ports.ts";

const ports = awsPorts();
const resyncScopes = resync(ports);

export const handler = (event: unknown, context: Context) =>
  resyncScopes(event, context).finally(() => repack(ports.parameters, ports.clock));
