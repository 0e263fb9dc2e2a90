import { resolve } from "node:path";
import which from "which";

export interface Binaries {
  etcd: string;
  apiServer: string;
  controllerManager: string | undefined;
  kubectl: string | undefined;
}

/** Looks in the folders of `path`, by default those of PATH. */
export async function locateProgram(name: string, path?: string): Promise<string | undefined> {
  const found = await which(name, { path, nothrow: true });
  return found ? resolve(found) : undefined;
}

/** Undefined unless both etcd and kube-apiserver are there. */
export async function locateBinaries(path?: string): Promise<Binaries | undefined> {
  const [etcd, apiServer, controllerManager, kubectl] = await Promise.all(
    ["etcd", "kube-apiserver", "kube-controller-manager", "kubectl"].map((name) => locateProgram(name, path)),
  );
  return etcd && apiServer ? { etcd, apiServer, controllerManager, kubectl } : undefined;
}
