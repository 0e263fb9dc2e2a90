import { resync } from "#functions/resync.ts";
import { awsPorts } from "./ports.ts";

export const handler = resync(awsPorts());
