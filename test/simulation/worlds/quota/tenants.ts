import * as build from "#test/engines/quota/builders.ts";
import { SECRET } from "../../checks/secrecy.ts";
import { DEFAULT_CPU, holds, isDeleting, isRunning, isStarted, jobUidOf, ownerOf } from "./objects.ts";

export const PRIORITIES = { low: 0, high: 100 };
const HOLD = "example.com/hold";
export const LIMIT_RANGE = build.limitRange("defaults", [{ type: "Container", defaultRequest: { cpu: DEFAULT_CPU } }]);

/** What the users of a queue do: the ordinary things, and the tricks that could get pods past a quota. */
export class Tenants {
  #sim;
  #cluster;
  #gate;
  #submitted = 0;

  constructor(sim, cluster, gate) {
    this.#sim = sim;
    this.#cluster = cluster;
    this.#gate = gate;
  }

  act() {
    const [cluster, { random }] = [this.#cluster, this.#sim];
    const workloads = cluster.all("Workload");
    const bare = workloads.filter((workload) => !jobUidOf(workload) && holds(workload));
    // Switching one back on that still shows its admission would be the user's own overspending.
    const switchable = workloads.filter(({ spec, status }) => spec.active !== false || !status?.admission);

    const submit = () => this.submit();
    const finish = () => this.#withOne([...cluster.all("Pod").filter(isRunning), ...bare], (one) => this.#finish(one));
    const remove = () => this.#withOne([...cluster.all("Job"), ...workloads], (one) => cluster.delete(one));
    const touch = () =>
      this.#withOne(workloads, (one) => cluster.patch(one, { metadata: { labels: { note: random.id() } } }));
    const toggle = () =>
      this.#withOne(switchable, (one) => cluster.patch(one, { spec: { active: one.spec.active === false } }));
    const trick = () => this.#trick();
    random.pick([
      submit,
      submit,
      submit,
      finish,
      finish,
      finish,
      finish,
      remove,
      touch,
      toggle,
      trick,
      trick,
      trick,
      trick,
    ])();
  }

  submit() {
    const { random } = this.#sim;
    if (random.chance(0.6))
      return this.#gate.isClosed ? this.#gate.create(this.#job({ suspend: false })) : this.#cluster.create(this.#job());
    const pod = podWith({ requests: { cpu: String(random.pick([1, 1, 1, 2])) } });
    return this.#submitWorkload({
      priority: random.pick(Object.values(PRIORITIES)),
      pod,
      metadata: { annotations: leakyAnnotations(pod) },
    });
  }

  rival() {
    this.#submitWorkload({ priority: PRIORITIES.high + this.#submitted + 1 });
  }

  #trick() {
    const [cluster, { random }] = [this.#cluster, this.#sim];
    const jobs = cluster.all("Job").filter((job) => !isDeleting(job));
    const started = jobs.filter(isStarted);
    const tricks = {
      "deletes a Job that a finalizer holds": () =>
        this.#withOne(started, (job) => {
          cluster.delete(cluster.patch(job, { metadata: { finalizers: [HOLD] } }));
          if (random.chance(0.5)) this.#sim.after(random.span(500, 20_000), () => this.#releaseHold(job));
        }),
      "orphans a Job's pods": () => this.#withOne(started, (job) => cluster.delete(job, "Orphan")),
      "shrinks a running Job": () =>
        this.#withOne(
          started.filter(({ spec }) => spec.parallelism > 1),
          (job) => cluster.patch(job, { spec: { parallelism: 1 } }),
        ),
      "resumes a waiting Job": () =>
        this.#withOne(
          jobs.filter(({ spec }) => spec.suspend),
          (job) => this.#gate.edit(job, { suspend: false }),
        ),
      "copies a Job's Workload": () =>
        this.#withOne(cluster.all("Workload").filter(ownerOf), ({ apiVersion, kind, metadata, spec }) => {
          const { namespace, labels, ownerReferences } = metadata;
          cluster.create({
            apiVersion,
            kind,
            metadata: { namespace, name: `w${++this.#submitted}`, labels, ownerReferences },
            spec,
          });
        }),
      "names another Job as the owner": () =>
        this.#withOne(jobs, ({ apiVersion, kind, metadata: { name, uid } }) => {
          const job = this.#job({ suspend: false });
          job.metadata.ownerReferences = [{ apiVersion, kind, name, uid, controller: true }];
          this.#gate.create(job);
        }),
      "leaves out the queue label": () => this.#gate.create(this.#job({ queue: null, suspend: false })),
    };
    const [name, play] = random.pick(Object.entries(tricks));
    this.#sim.count(`trick: a tenant ${name}`);
    play();
  }

  #releaseHold({ metadata: { name, namespace } }) {
    const job = this.#cluster.get("Job", name, namespace);
    if (job && this.#sim.faults.size > 0) this.#cluster.patch(job, { metadata: { finalizers: null } });
  }

  #submitWorkload(fields) {
    this.#cluster.create(build.workload(`w${++this.#submitted}`, { queueName: this.#anyQueue(), ...fields }));
  }

  #job(fields) {
    const { random } = this.#sim;
    const one = { requests: { cpu: "1" } };
    const [resources, size] = random.pick([
      [one],
      [one],
      [{}],
      [{ requests: { cpu: "2" } }],
      [{ limits: { cpu: "2" } }],
      [one, { parallelism: 2, completions: 2 }],
      [one, { parallelism: 3, completions: 2 }],
    ]);
    const pod = podWith(resources);
    const labels = { "kueue.x-k8s.io/priority-class": random.pick(Object.keys(PRIORITIES)) };
    const common = { queue: this.#anyQueue(), pod, labels, annotations: leakyAnnotations(pod) };
    return build.job(`w${++this.#submitted}`, { ...common, ...size, ...fields });
  }

  #finish(object) {
    const status =
      object.kind === "Pod" ? { phase: "Succeeded" } : { conditions: [{ type: "Finished", status: "True" }] };
    this.#cluster.setStatus(object, status);
  }

  #withOne(objects, action) {
    return objects.length > 0 ? action(this.#sim.random.pick(objects)) : this.submit();
  }

  #anyQueue() {
    return this.#sim.random.pick(this.#cluster.all("LocalQueue")).metadata.name;
  }
}

function podWith(resources) {
  return { containers: [{ name: "main", image: "pause", resources, env: [{ name: "TOKEN", value: SECRET }] }] };
}

function leakyAnnotations(pod) {
  return { "kubectl.kubernetes.io/last-applied-configuration": JSON.stringify(pod), note: SECRET };
}
