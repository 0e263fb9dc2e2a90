import { expect, test } from "vitest";
import { ownDifferences } from "#engines/work/manifests/compare.ts";
import { object } from "../builders.ts";

const pod = (...containers) => ({ spec: { containers } });
const cpu = (amount) => pod({ name: "a", resources: { limits: { cpu: amount } } });

test.each([
  ["a default", pod({ name: "a" }), pod({ name: "a", imagePullPolicy: "Always" }), []],
  ["an injected container", pod({ name: "a" }), pod({ name: "proxy" }, { name: "a" }), []],
  ["an empty value that the server drops", { spec: { hostNetwork: false, volumes: [], x: null } }, { spec: {} }, []],
  ["a quantity in another form", cpu(0.5), cpu("500m"), []],
  ["stringData", { stringData: { key: "text" } }, { data: { key: btoa("text") } }, []],
  ["another quantity", cpu(0.5), cpu("1"), ["/spec/containers/0/resources/limits/cpu"]],
  ["text that only looks like the same quantity", { data: { v: "1.10" } }, { data: { v: "1.1" } }, ["/data/v"]],
  ["a missing container", pod({ name: "a" }, { name: "b" }), pod({ name: "a" }), ["/spec/containers/1"]],
  ["a surplus argument", { args: ["a"] }, { args: ["a", "b"] }, ["/args/-"]],
  [
    "a missing label",
    { metadata: { labels: { a: "b" } } },
    { metadata: { labels: { c: "d" } } },
    ["/metadata/labels/a"],
  ],
])("with no dry run: %s", (_name, manifest, live, paths) => {
  const found = ownDifferences(object("v1", "Secret", "x", manifest), object("v1", "Secret", "x", live));
  expect(found.map(({ path }) => path)).toEqual(paths);
});
