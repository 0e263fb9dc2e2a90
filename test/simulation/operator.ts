import { saveModes, withMode } from "#api/clusters/changes.ts";
import { controllerOf } from "#runtime/scopes.ts";

/** Changes modes with the steps of `tender mode`. A call that fails half way is not made again. */
export class Operator {
  #sim;
  #fleet;
  #deployment;

  constructor(sim, fleet, deployment) {
    this.#sim = sim;
    this.#fleet = fleet;
    this.#deployment = deployment;
  }

  async setMode(scope, mode) {
    if (this.#fleet.modeOf(scope).mode === mode) return;
    this.#sim.trace?.("operator", `sets ${scope.id} to ${mode}`);
    this.#fleet.worlds.get(scope.id).modeChanged?.(mode);
    await this.#deployment.callApi(async (ports) => {
      const [context, engines] = [{ ports, caller: { name: "operator" } }, [scope.engine.name]];
      await saveModes(context, withMode(context, this.#fleet.recordOf(scope.cluster), engines, mode), engines);
      if (!controllerOf(scope).webhooks || mode === "paused") return;
      await ports.queue.send({ scope: scope.id, errand: { kind: "webhooks", since: this.#fleet.modeOf(scope).since } });
    });
  }
}
