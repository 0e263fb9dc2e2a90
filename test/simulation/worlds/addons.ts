import { addons } from "#engines/addons/index.ts";
import * as build from "#test/engines/addons/builders.ts";
import { goJsonHash } from "#util/go-json.ts";
import { SECRET } from "../checks/secrecy.ts";
import { conditionOf, is, nameOf } from "../cluster.ts";
import { Limits } from "./limits.ts";

const { APP, HUB, HASHED, MAIN } = build;
const INSTALLATION = "ManagedClusterAddOn";
const CANARY = "c";
const OTHERS = ["a", "b", "d", "e"];
/** Enough clusters that losing them all looks like an accident. Only some fleets have them. */
const CROWD = Array.from({ length: 11 }, (_, index) => `x${index}`);
const ALLOW = "tender.dev/allow-uninstall";
const MISCONFIGURED = "PlacementMisconfigured";
/** Less than the time between the two reads that confirm a departure. */
const LONGEST_MOVE_MS = 4000;

const configOf = (installation) => installation?.status?.configReferences?.[0];
const desiredHash = (installation) => configOf(installation)?.desiredConfig.specHash;
const applied = (installation) => configOf(installation)?.lastAppliedConfig?.specHash;
const isSpoiled = ({ spec }) => spec?.configs === "all";
const slotsOf = ({ spec }) => spec.installStrategy.placements[0].rolloutStrategy.progressive.maxConcurrency;
const clustersIn = (decision) => decision.status.decisions.map(({ clusterName }) => clusterName);
const configSpec = (version) => ({ customizedVariables: [{ name: "TOKEN", value: `${SECRET}${version}` }] });

/** A progressive rollout, perhaps behind a canary, over clusters that join, leave and move between decision pages. */
export class AddonsWorld {
  static engine = addons;
  #sim;
  #hub;
  #limits;
  #hasCanary;
  #softLimits;
  #version = 1;
  /** The clusters that are on neither page for a moment. */
  #moving = new Set();
  #everMoved = new Set();
  #everSelected = new Set();
  #everLeft = new Set();
  #canaryRan = new Set();
  #crowd;
  /** The clusters that left only when the Placement was emptied, until an operator confirms that. */
  #dropped = new Set();

  constructor(sim, { cluster: hub }) {
    this.#sim = sim;
    this.#hub = hub;
    this.#hasCanary = sim.random.chance(0.4);
    this.#softLimits = { minSuccessTime: sim.random.pick([undefined, undefined, "3s"]) };
    this.#crowd = sim.random.chance(0.15) ? CROWD : [];
    const selected = [...OTHERS.slice(sim.random.int(1, 2)), ...this.#crowd];
    const objects = [
      ...[CANARY, ...OTHERS, ...this.#crowd].map((name) => build.cluster(name)),
      { ...build.placement("fleet"), status: { numberOfSelectedClusters: selected.length + 1 } },
      build.decision("fleet", [CANARY], { index: 0, group: "canary" }),
      build.decision("fleet", selected, { index: 1 }),
      build.decision("fleet", [], { index: 1, name: "fleet-2" }),
      { ...build.deploymentConfig(""), spec: configSpec(this.#version) },
      this.#addOn(),
    ];
    for (const object of objects) hub.create(object);
    this.#limits = new Limits(hub, "ClusterManagementAddOn");
    hub.controllers.push(
      () => this.#countSelected(),
      () => this.#playAgents(),
    );
  }

  act() {
    const [hub, { random }] = [this.#hub, this.#sim];
    const cluster = random.pick(OTHERS);
    const installation = hub.get(INSTALLATION, APP, cluster);
    const upgrade = () => hub.patch(hub.all("AddOnDeploymentConfig")[0], { spec: configSpec(++this.#version) });
    const retune = () => hub.patch(hub.all("ClusterManagementAddOn")[0], { spec: this.#addOn().spec });
    const reselect = () => this.#reselect(cluster);
    const move = () => this.#move(cluster);
    const touch = () => installation && hub.patch(installation, { metadata: { labels: { note: random.id() } } });
    const remove = () => installation && hub.delete(installation);
    if (this.isHeld() && random.chance(0.2)) this.confirm();
    else if (!this.isHeld() && random.chance(this.#crowd.length > 0 ? 0.4 : 0.04)) this.#emptyPlacement();
    else random.pick([upgrade, upgrade, retune, reselect, reselect, move, touch, touch, remove])();
  }

  isHeld() {
    const isAllowed = ALLOW in (this.#hub.all("ClusterManagementAddOn")[0].metadata.annotations ?? {});
    return this.#isMisconfigured() || (!isAllowed && this.#unselected().length > 10);
  }

  /** The Placement is mended, and is found to select nobody rightly. */
  confirm() {
    const hub = this.#hub;
    this.#dropped.clear();
    hub.setStatus(hub.all("Placement")[0], { conditions: [{ type: MISCONFIGURED, status: "False" }] });
    if (this.isHeld())
      hub.patch(hub.all("ClusterManagementAddOn")[0], { metadata: { annotations: { [ALLOW]: "20" } } });
  }

  rival() {
    const newcomer = OTHERS.findLast((cluster) => !this.#selected().includes(cluster));
    if (newcomer) this.#reselect(newcomer);
  }

  inspect({ kind, before, after, excuse, claimed, knew }) {
    const check = (rule, holds, detail = "") =>
      this.#sim.check(rule, holds, () => `${nameOf(after ?? before)} ${detail}`, excuse);
    if (!after) {
      const { namespace } = before.metadata;
      check("4 only what is Tender's is deleted", kind === INSTALLATION && this.#everLeft.has(namespace));
      const wasHeld = this.#isMisconfigured() || this.#unselected().length + 1 > 10;
      if (this.#dropped.has(namespace)) check("4 a deletion that looks like an accident is held", !wasHeld);
      return;
    }
    if (kind !== INSTALLATION) return;
    const cluster = after.metadata.namespace;
    if (cluster === CANARY) this.#canaryRan.add(applied(after));
    if (desiredHash(after) === desiredHash(before)) return;

    claimed();
    if (this.#hasCanary && cluster === CANARY) return;
    if (this.#hasCanary) check("1 the canary goes first", this.#canaryRan.has(desiredHash(after)));
    const holders = this.#slotHolders(desiredHash(after));
    const slots = this.#limits.highest(this.#hub.all("ClusterManagementAddOn")[0], slotsOf, knew);
    check("1 no rollout passes its slots", holders.length <= slots, `makes ${holders.join()} hold ${slots}`);
  }

  unmet(notes) {
    if (this.isHeld()) {
      const isShown = /UninstallHeld|PlacementMisconfigured/.test(notes) || this.#unselected().every(isSpoiled);
      return isShown ? [] : ["no note says that the uninstall is held"];
    }
    const selected = this.#selected();
    const readable = this.#hub.all(INSTALLATION).filter((one) => !isSpoiled(one));
    const missing = selected.filter((cluster) => !this.#hub.get(INSTALLATION, APP, cluster));
    const extra = readable.filter(({ metadata }) => !selected.includes(metadata.namespace));
    const hash = goJsonHash({ spec: this.#hub.all("AddOnDeploymentConfig")[0].spec });
    const behind = readable.filter((one) => applied(one) !== hash || desiredHash(one) !== hash);
    const [progression] = this.#hub.all("ClusterManagementAddOn")[0].status?.installProgressions ?? [];
    const isComplete = conditionOf({ status: progression }, "Progressing")?.reason === "Completed";
    return [
      ...missing.map((cluster) => `${cluster} has no installation`),
      ...extra.map((one) => `${nameOf(one)} is not uninstalled`),
      ...(this.#isRightlyHeldUp() ? [] : behind.map((one) => `${nameOf(one)} is behind`)),
      ...(isComplete || selected.length === 0 || this.spoiled().length > 0 ? [] : ["the rollout is not complete"]),
    ];
  }

  spoil() {
    const installation = this.#sim.random.pick(this.#hub.all(INSTALLATION));
    if (!installation) return;
    this.#hub.patch(installation, { spec: { configs: "all" } });
  }

  spoiled() {
    return this.#hub.all(INSTALLATION).filter(isSpoiled).map(nameOf);
  }

  mend() {
    for (const one of this.#hub.all(INSTALLATION).filter(isSpoiled)) this.#hub.patch(one, { spec: { configs: null } });
  }

  /** An unreadable canary is still waited for, and an unreadable installation keeps any slot that it may hold. */
  #isRightlyHeldUp() {
    const spoiled = this.#hub.all(INSTALLATION).filter(isSpoiled);
    const isCanary = ({ metadata }) => this.#hasCanary && metadata.namespace === CANARY;
    return spoiled.some(isCanary) || spoiled.length >= slotsOf(this.#hub.all("ClusterManagementAddOn")[0]);
  }

  /** A cluster that has left gives up its slot, and Tender may have heard of that but not yet of its return. */
  #slotHolders(hash) {
    const underWay = this.#hub.all(INSTALLATION).filter((one) => desiredHash(one) === hash && applied(one) !== hash);
    const isLimited = (cluster) => !(this.#hasCanary && cluster === CANARY) && !this.#everLeft.has(cluster);
    return underWay.map(({ metadata }) => metadata.namespace).filter(isLimited);
  }

  #addOn() {
    const mandatoryDecisionGroups = this.#hasCanary ? [{ groupName: "canary" }] : undefined;
    const limits = {
      maxConcurrency: this.#sim.random.pick(this.#crowd.length > 0 ? [4, 6] : [1, 1, 2]),
      mandatoryDecisionGroups,
      ...this.#softLimits,
    };
    return build.addOn({
      defaults: [HASHED],
      placements: [{ name: "fleet", configs: [MAIN], rolloutStrategy: build.progressive(limits) }],
    });
  }

  #selected() {
    return [...new Set([...this.#hub.all("PlacementDecision").flatMap(clustersIn), ...this.#moving])];
  }

  #unselected() {
    const selected = this.#selected();
    return this.#hub.all(INSTALLATION).filter(({ metadata }) => !selected.includes(metadata.namespace));
  }

  #isMisconfigured() {
    return is(this.#hub.all("Placement")[0], MISCONFIGURED);
  }

  /** A small fleet's Placement says that it is misconfigured. A large one's only comes to select nobody but its canary. */
  #emptyPlacement() {
    const hub = this.#hub;
    const isInstalled = (cluster) => hub.get(INSTALLATION, APP, cluster);
    if (!this.#crowd.every(isInstalled)) return;
    const conditions = [{ type: MISCONFIGURED, status: "True" }];
    if (this.#crowd.length === 0) hub.setStatus(hub.all("Placement")[0], { conditions });
    for (const page of hub.all("PlacementDecision")) {
      if (this.#hasCanary && clustersIn(page).includes(CANARY)) continue;
      for (const cluster of clustersIn(page)) {
        if (!this.#everLeft.has(cluster) && !this.#everMoved.has(cluster)) this.#dropped.add(cluster);
        this.#everLeft.add(cluster);
      }
      hub.setStatus(page, { decisions: [] });
    }
  }

  #pageOf(cluster) {
    return this.#hub.all("PlacementDecision").find((page) => clustersIn(page).includes(cluster));
  }

  #list(pageName, cluster, isListed) {
    const page = this.#hub.get("PlacementDecision", pageName, HUB);
    const clusters = [...clustersIn(page).filter((other) => other !== cluster), ...(isListed ? [cluster] : [])];
    this.#hub.setStatus(page, { decisions: clusters.map((clusterName) => ({ clusterName })) });
  }

  #reselect(cluster) {
    if (this.#moving.has(cluster)) return;
    const page = this.#pageOf(cluster);
    (page ? this.#everLeft : this.#everSelected).add(cluster);
    this.#list(page?.metadata.name ?? "fleet-1", cluster, !page);
  }

  /** Once for each cluster, since two reads could otherwise fall into two moves. */
  #move(cluster) {
    const from = this.#pageOf(cluster)?.metadata.name;
    if (!from || this.#everMoved.has(cluster)) return;
    this.#everMoved.add(cluster);
    this.#moving.add(cluster);
    this.#list(from, cluster, false);
    this.#sim.after(this.#sim.random.span(10, LONGEST_MOVE_MS), () => {
      this.#moving.delete(cluster);
      if (!this.#pageOf(cluster)) this.#list("fleet-2", cluster, true);
    });
  }

  #countSelected() {
    const selected = this.#selected();
    // A restore can bring back a time before a cluster joined, or the middle of its move.
    for (const cluster of this.#everSelected) if (!selected.includes(cluster)) this.#everLeft.add(cluster);
    for (const cluster of selected) this.#everSelected.add(cluster);
    this.#hub.setStatus(this.#hub.all("Placement")[0], { numberOfSelectedClusters: selected.length });
  }

  /** Each agent deploys what its cluster was given, and takes its time. */
  #playAgents() {
    const hub = this.#hub;
    for (const installation of hub.all(INSTALLATION).filter(desiredHash)) {
      const { namespace } = installation.metadata;
      const work = build.work(namespace, {
        [`${MAIN.resource}.${MAIN.group}/${HUB}/${MAIN.name}`]: desiredHash(installation),
      });
      const live = hub.get("ManifestWork", work.metadata.name, namespace);
      if (
        this.#sim.random.chance(0.5) &&
        applied(installation) !== desiredHash(installation) &&
        !isSpoiled(installation)
      ) {
        hub.tendSoon();
        continue;
      }
      if (live) hub.patch(live, { metadata: work.metadata });
      else hub.create(work);
      if (!conditionOf(installation, "ManifestApplied"))
        hub.setStatus(installation, { conditions: [{ type: "ManifestApplied", status: "True" }] });
    }
  }
}
