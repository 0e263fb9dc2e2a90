import { gunzipSync } from "node:zlib";
import * as z from "zod";
import { HttpError } from "#http/errors.ts";
import { Name } from "#http/paging.ts";
import { beginPush, retireBundles, writeBundle } from "#journal/bundles.ts";
import type { Json } from "#util/json.ts";
import { appendAndWake } from "../clusters/changes.ts";
import { route } from "../route.ts";

const MAX_BUNDLE_MEBIBYTES = 64;
const MAX_LISTED_PROBLEMS = 100;

/** No route returns a bundle, since one may hold environment values. */
export const pushBundle = route({
  method: "POST",
  path: "/v1/bundles",
  summary: "Put a bundle of desired state in force, in place of the last of its name",
  role: "operator",
  input: z.object({ engine: Name, bundle: z.base64().describe("Its JSON, gzipped") }),
  reply: z.object({ digest: z.string(), clusters: z.array(z.string()) }),

  async handle({ engine: name, bundle }, { ports, reader }) {
    const scopes = await reader.scopes({ engine: name });
    const content = unpack(bundle);
    const review = await ports.engines.find((engine) => engine.name === name)?.reviewBundle?.(content);
    if (!review) throw new HttpError(400, `The ${name} engine takes no bundles.`);

    const { clusters } = review;
    const unregistered = clusters
      .filter((cluster) => !scopes.some((scope) => scope.cluster === cluster))
      .map((cluster) => `Cluster ${cluster} is not registered for the ${name} engine. Register it, or take it out.`);
    const problems = [...unregistered, ...review.problems].slice(0, MAX_LISTED_PROBLEMS);
    if (problems.length > 0) throw new HttpError(422, problems.join("\n"));

    const since = await beginPush(ports, name, review.name);
    const digest = await writeBundle(ports, content);
    const journalled = scopes.map(({ id, cluster }) => {
      // A scope that gets no digest drops the bundle that it had under the name.
      const own = clusters.includes(cluster) ? digest : undefined;
      return appendAndWake(ports, id, { type: "bundle", name: review.name, digest: own, since });
    });
    await Promise.all(journalled);
    await retireBundles(ports.table, name, review.name, digest);
    return { digest, clusters };
  },
});

export const withdrawBundle = route({
  method: "POST",
  path: "/v1/bundles/withdraw",
  summary: "Stop reconciling a bundle, and leave its objects as they are",
  role: "operator",
  input: z.object({ engine: Name, name: z.string().max(253) }),
  reply: z.object({ clusters: z.array(z.string()) }),

  async handle({ engine, name }, { ports, reader }) {
    const { results, failures } = await reader.readEach(await reader.scopes({ engine }), ({ scope, statusView }) =>
      statusView.bundles.has(name) ? [scope] : [],
    );
    // That scope may hold the bundle, and would need its pages.
    if (failures[0]) throw new HttpError(503, failures[0].message);
    const scopes = results.flat();
    if (scopes.length === 0)
      throw new HttpError(404, "No such bundle is in force. To list them, run: tender status bundles");
    const since = await beginPush(ports, engine, name);
    await Promise.all(scopes.map(({ id }) => appendAndWake(ports, id, { type: "bundle", name, since })));
    await retireBundles(ports.table, engine, name, undefined);
    return { clusters: scopes.map(({ cluster }) => cluster) };
  },
});

function unpack(bundle: string): Json {
  try {
    const text = gunzipSync(Buffer.from(bundle, "base64"), { maxOutputLength: MAX_BUNDLE_MEBIBYTES * 2 ** 20 });
    return JSON.parse(text.toString()) as Json;
  } catch {
    throw new HttpError(400, `The bundle must be gzipped JSON of at most ${MAX_BUNDLE_MEBIBYTES} MiB.`);
  }
}
