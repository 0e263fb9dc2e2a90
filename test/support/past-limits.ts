// Tries the limit that its argument names, and prints what Tender says. It is a program, so that its heap can be capped.
import { quota } from "#engines/quota/index.ts";
import { webhook } from "#functions/webhook.ts";
import { Outbox } from "#infra/bridge/outbox.ts";
import { Quantity } from "#kube/quantity.ts";
import { parseAsKubectl } from "#kube/yaml.ts";
import { cohort, queue, workload } from "#test/engines/quota/builders.ts";
import { settled } from "#test/engines/quota/world.ts";
import { messageOf } from "#util/errors.ts";
import { urlEvent } from "./aws/events.ts";
import { bundleOf, configMap } from "./sync/namespaces.ts";

const MIB = 2 ** 20;
const range = (count) => Array.from({ length: count }, (_, index) => index);

function rendering(text) {
  const entries = [{ provider: "resource-template", path: "/t.j2" }];
  return bundleOf({ shop: { entries } }, { documents: { "resources/t.j2": text } });
}

const review = (body) =>
  webhook({ engines: [quota], log: console })(urlEvent({ path: "/quota/hub/validate", body }), {});

function overflowing(bytes, count) {
  const outbox = new Outbox();
  const object = { metadata: { name: "a", resourceVersion: "1" }, filler: "x".repeat(bytes) };
  for (const _ of range(count)) outbox.addEvent({ watch: "w", type: "ADDED", object });
  return JSON.parse(outbox.take([]).body).gaps;
}

const LIMITS = {
  "template steps": () => rendering("{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}"),
  "template output": () => rendering("{{ 'x' * 999999999 }}"),
  "template nesting": () => rendering(`{{ ${"(".repeat(50_000)}1${")".repeat(50_000)} }}`),
  "tree objects": () => {
    const entries = range(500).map(() => ({ provider: "resource", path: "/a.yml" }));
    const shared = { $schema: "/openshift/shared-resources-1.yml", openshiftResources: entries };
    const namespaces = range(500).map((n) => [`n${n}`, { sharedResources: [{ $ref: "/shared.yml" }] }]);
    const documents = { "data/shared.yml": shared, "resources/a.yml": configMap("a") };
    return bundleOf(Object.fromEntries(namespaces), { documents }).problems;
  },
  "YAML width": () => parseAsKubectl(`[${"1,".repeat(MIB - 2)}1]`),
  "YAML width, just within it": () => parseAsKubectl(`---\n[${"1,".repeat(133_000)}1]\n`.repeat(3)).length,
  "review bytes": () => review(" ".repeat(4 * MIB + 1)),
  "review nesting": () => review("[".repeat(MIB) + "]".repeat(MIB)),
  "quantity length": () => Quantity.parse("9".repeat(3 * MIB)),
  "quantity exponent": () => Quantity.parse("1e999999999"),
  "cohort depth": () => {
    const chain = range(1000).map((n) => cohort(`c${n}`, { parentName: `c${n + 1}` }));
    return settled([chain, queue("main", { cpu: 1, cohortName: "c0" }), workload("w")]).notes("w");
  },
  "workload size": () => {
    const tolerations = range(50_000).map((n) => ({ key: `taint-${n}`, operator: "Exists" }));
    return settled([queue("main", { cpu: 1 }), workload("w", { pod: { tolerations } })]).notes("w");
  },
  "bridge buffer": () => overflowing(MIB, 1000),
  "bridge event": () => overflowing(3 * MIB + 1, 1),
};

try {
  console.log(JSON.stringify(await LIMITS[process.argv[2]]()));
} catch (error) {
  console.log(messageOf(error).slice(0, 1000));
}
