import { objectKey } from "#kube/object.ts";
import { route } from "#test/support/api-server/kinds.ts";

const idOf = (scope, kind, target) => `${scope} ${kind}/${objectKey(target)}@${target.resourceVersion}`;
const contentOf = ({ spec, status, metadata }) => JSON.stringify([spec, status, metadata?.finalizers]);
const isRefusal = (status) => status >= 400 && status < 500 && status !== 408;

/**
 * Follows each claim from its plan to its answer. A broken claim rule passes a limit only in a rare race, but shows here
 * the first time that it is broken.
 */
export class ClaimWitness {
  #sim;
  #witness;
  /** By the version of its target, all that has become of the claims on it. */
  #ledgers = new Map();
  #byClaimId = new Map();
  /** How many entries of claims each scope has. */
  #turns = new Map();

  constructor(sim, witness) {
    this.#sim = sim;
    this.#witness = witness;
  }

  planned(scope, writes) {
    for (const { resource, target, body } of writes.filter(({ spends }) => spends !== undefined)) {
      const id = idOf(scope, resource.kind, target);
      const ledger = this.#ledgers.get(id) ?? {
        id,
        bodies: new Set(),
        journalled: 0,
        sent: 0,
        refused: 0,
        released: 0,
      };
      this.#ledgers.set(id, ledger);
      ledger.bodies.add(contentOf(body));
      ledger.turn = this.#turns.get(scope);
    }
  }

  journalled(scope, records) {
    const turn = this.#turns.get(scope);
    for (const { type, id, subject, target } of records) {
      if (type === "claim-refused") this.#released(this.#byClaimId.get(id));
      if (type !== "claim") continue;
      const ledger = this.#ledgers.get(idOf(scope, subject.split("/")[0], target));
      this.#byClaimId.set(id, ledger);
      this.#turns.set(scope, (turn ?? 0) + 1);
      this.#sim.count("claims");
      ledger.journalled++;
      this.#check("1 no claim is decided unaware of another", ledger, ledger.turn === turn, this.#witness.excuse);
    }
  }

  /** Answers with the function that takes the reply. */
  sending(scope, { method, path, body }) {
    const ledger = method === "PATCH" && this.#ledgers.get(idOf(scope, route(path).type.kind, body.metadata));
    if (!ledger || !ledger.bodies.has(contentOf(body))) return () => {};
    this.#check("1 a claim is journalled first, and sent once", ledger, ++ledger.sent <= ledger.journalled);
    return ({ status }) => (ledger.refused += Number(isRefusal(status)));
  }

  /** For a write that an engine's world has seen spend a budget, on the version that it replaced. */
  checkClaimed(scope, { kind, metadata }) {
    const id = idOf(scope, kind, metadata);
    this.#sim.check("1 only a claim spends", this.#ledgers.get(id)?.sent > 0, () => id);
  }

  #released(ledger) {
    this.#check("1 only a refusal releases a claim unseen", ledger, ++ledger.released <= ledger.refused);
  }

  #check(rule, ledger, holds, excuse) {
    this.#sim.check(rule, holds, () => JSON.stringify({ ...ledger, bodies: undefined }), excuse);
  }
}
