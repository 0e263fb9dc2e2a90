import { onTestFailed, onTestFinished } from "vitest";
import { Connection } from "#clusters/connection.ts";
import { loadKubeconfig } from "#clusters/kubeconfig.ts";
import { removeWebhooks } from "./reviews.ts";
import { serve } from "./serve.ts";

/** `tender serve` for one test, whose failure shows what it printed. The webhooks that it leaves end with the test. */
export async function testHost(options) {
  const host = await serve(options);
  const api = new Connection(await loadKubeconfig(options.kubeconfig));
  onTestFinished(async () => {
    await host.stop();
    if (host.output().includes("webhooks stay registered")) await removeWebhooks(api);
    api.close();
  });
  onTestFailed(() => console.error(`tender serve printed:\n${host.output()}`));
  return host;
}
