import { Logger } from "@aws-lambda-powertools/logger";

export const LOG_LEVELS = ["DEBUG", "INFO", "WARN", "ERROR", "SILENT"] as const;
export type LogLevel = (typeof LOG_LEVELS)[number];

type Method = (message: string, fields: Record<string, unknown>) => void;
export type Log = Record<"debug" | "info" | "warn" | "error", Method>;

/** One JSON object a line. With no level given, `POWERTOOLS_LOG_LEVEL` decides. */
export function structuredLog(logLevel?: LogLevel): Log {
  return new Logger({ serviceName: "tender", logLevel });
}
