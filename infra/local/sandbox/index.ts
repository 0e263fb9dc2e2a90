import { mkdir } from "node:fs/promises";
import { resolve } from "node:path";
import type { ClusterApi } from "#clusters/api.ts";
import { obtainBinaries } from "./binaries/index.ts";
import { ControlPlane, FILES } from "./control-plane.ts";
import { CURRENT_CRDS, installCrds } from "./crds/index.ts";
import type { KubeObject } from "./kube.ts";

export interface SandboxOptions {
  /** Receives the credentials, the logs and etcd's data. The caller removes it. */
  dir: string;
  /** What kube-controller-manager runs, where there is one. With none it is not started. */
  controllers?: readonly string[];
  crds?: readonly KubeObject[];
  progress?: (message: string) => void;
  /** Abandons the start. */
  signal?: AbortSignal;
}

export interface Sandbox {
  kubeconfig: string;
  api: ClusterApi;
  kubectl: string | undefined;
  hasControllerManager: boolean;
  /** Kills it, as an outage would. It comes back on the same port with the same objects. */
  stopApiServer(): Promise<void>;
  startApiServer(): Promise<void>;
  stop(): Promise<void>;
}

/** A real Kubernetes control plane on loopback, with no nodes. */
export async function startSandbox({
  dir,
  controllers = ["garbagecollector", "namespace"],
  crds = CURRENT_CRDS,
  progress = () => {},
  signal,
}: SandboxOptions): Promise<Sandbox> {
  const binaries = await obtainBinaries({ progress, signal });
  const controllerManager = controllers.length > 0 ? binaries.controllerManager : undefined;
  await mkdir(dir, { recursive: true, mode: 0o700 });
  const plane = await ControlPlane.prepare(dir);
  try {
    progress("Starting etcd and kube-apiserver");
    plane.startEtcd(binaries.etcd);
    await plane.startApiServer(binaries.apiServer, signal);
    progress(`Installing ${crds.length} CustomResourceDefinitions`);
    await installCrds(plane.api, crds, signal);
    // After the CRDs, because the garbage collector looks for new kinds only twice a minute.
    if (controllerManager) {
      progress("Starting kube-controller-manager");
      await plane.startControllerManager(controllerManager, controllers, signal);
    }
  } catch (error) {
    await plane.stop();
    throw error;
  }
  return {
    kubeconfig: resolve(dir, FILES.kubeconfig),
    api: plane.api,
    kubectl: binaries.kubectl,
    hasControllerManager: controllerManager !== undefined,
    stopApiServer: () => plane.stopApiServer(),
    startApiServer: () => plane.startApiServer(binaries.apiServer),
    stop: () => plane.stop(),
  };
}
