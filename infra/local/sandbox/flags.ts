import { LOOPBACK } from "#infra/local/loopback.ts";
import { FILES } from "./credentials.ts";

export interface PortNumbers {
  etcd: number;
  etcdPeer: number;
  apiServer: number;
  controllerManager: number;
}

const urlOf = (port: number) => `https://${LOOPBACK}:${port}`;

const servingFlags = (port: number) => [
  `--bind-address=${LOOPBACK}`,
  `--secure-port=${port}`,
  `--tls-cert-file=${FILES.certificate}`,
  `--tls-private-key-file=${FILES.key}`,
];

/** Otherwise any process on the machine could read and change the cluster. The one certificate serves both sides. */
const clientAuthFlags = (prefix: string) => [
  `--${prefix}client-cert-auth`,
  `--${prefix}trusted-ca-file=${FILES.certificate}`,
  `--${prefix}cert-file=${FILES.certificate}`,
  `--${prefix}key-file=${FILES.key}`,
];

export const etcdFlags = (ports: PortNumbers) => [
  "--data-dir=etcd",
  "--unsafe-no-fsync",
  ...clientAuthFlags(""),
  ...clientAuthFlags("peer-"),
  `--listen-client-urls=${urlOf(ports.etcd)}`,
  `--advertise-client-urls=${urlOf(ports.etcd)}`,
  `--listen-peer-urls=${urlOf(ports.etcdPeer)}`,
];

export const apiServerFlags = (ports: PortNumbers) => [
  ...servingFlags(ports.apiServer),
  `--etcd-servers=${urlOf(ports.etcd)}`,
  `--etcd-cafile=${FILES.certificate}`,
  `--etcd-certfile=${FILES.certificate}`,
  `--etcd-keyfile=${FILES.key}`,
  `--advertise-address=${LOOPBACK}`,
  // The reconciler refuses to publish a loopback address.
  "--endpoint-reconciler-type=none",
  "--service-cluster-ip-range=10.0.0.0/16",
  `--token-auth-file=${FILES.tokens}`,
  "--authorization-mode=RBAC",
  `--service-account-issuer=https://${LOOPBACK}`,
  `--service-account-key-file=${FILES.certificate}`,
  `--service-account-signing-key-file=${FILES.key}`,
  // No controller makes the default service account that this plugin demands of every Pod.
  "--disable-admission-plugins=ServiceAccount",
];

export const controllerManagerFlags = (ports: PortNumbers, controllers: readonly string[]) => [
  ...servingFlags(ports.controllerManager),
  `--kubeconfig=${FILES.kubeconfig}`,
  `--controllers=${controllers.join(",")}`,
  // A leader would exit when it lost its lease during an outage of the API server.
  "--leader-elect=false",
];
