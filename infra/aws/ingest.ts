import { ingest } from "#functions/ingest.ts";
import { awsPorts } from "./ports.ts";

export const handler = ingest(awsPorts());
