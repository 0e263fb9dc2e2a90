import { webhook } from "#functions/webhook.ts";
import { awsPorts } from "./ports.ts";

export const handler = webhook(awsPorts());
