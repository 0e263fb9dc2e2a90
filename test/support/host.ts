import { onTestFailed, onTestFinished } from "vitest";
import { serve } from "./serve.ts";

/** `tender serve` for one test, whose failure shows what it printed. */
export async function testHost(options) {
  const host = await serve(options);
  onTestFinished(() => host.stop());
  onTestFailed(() => console.error(`tender serve printed:\n${host.output()}`));
  return host;
}
