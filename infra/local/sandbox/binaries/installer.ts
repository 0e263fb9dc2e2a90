export const KUBERNETES_VERSION = "1.34";

export interface InstallContext {
  progress: (message: string) => void;
  signal?: AbortSignal;
}

/** Fetches the binaries into an empty folder, and gives the folder below it that holds them. */
export type Installer = (staging: string, context: InstallContext) => Promise<string>;
