import { reconcile } from "#functions/reconcile.ts";
import { connections } from "./connections.ts";
import { awsPorts } from "./ports.ts";

const ports = awsPorts();

export const handler = reconcile({ ...ports, connect: connections(ports.ssm, ports.prefix) });
