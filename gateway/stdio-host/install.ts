import { chmodSync, copyFileSync, mkdirSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { HOST_FILES } from "../../lib/channel/stdio-host.ts";
import { linkageOf, SYSTEM_PROGRAMS } from "./libraries.ts";

const FOR_ANY_USER = 0o755;

const THROUGH_LOADER = `"$here/${HOST_FILES.loader}" --library-path "$here/${HOST_FILES.libraries}"`;

/**
 * The shell stays as the container's first process, for two things that Node cannot do. It reaps orphans. And it
 * keeps the container's environment, where the host reads it, while Node starts with none and so obeys no NODE_OPTIONS.
 * LD_PRELOAD still reaches the shell and `env`, since glibc's loader has no way to ignore it.
 */
const START_SCRIPT = `here=\${0%/*}
trap 'signalled=yes; kill "$!"' TERM INT QUIT HUP
${THROUGH_LOADER} "$here/${HOST_FILES.env}" -i \\
  ${THROUGH_LOADER} "$here/${HOST_FILES.node}" --openssl-config=/dev/null "$here/${HOST_FILES.program}" serve "$@" &
while signalled=; wait "$!"; status=$?; [ "$signalled" ]; do :; done
exit "$status"
`;

/** Copies the host's bundled `program`, and all that it needs to run in another image, into `directory`. */
export function install(program: string, directory: string, packageInstaller?: string): void {
  const copy = (from: string, ...to: string[]): void => {
    copyFileSync(from, join(directory, ...to));
    chmodSync(join(directory, ...to), FOR_ANY_USER);
  };
  const { loader, libraries } = linkageOf([process.execPath, ...Object.values(SYSTEM_PROGRAMS)]);
  process.umask(0o022);
  mkdirSync(join(directory, HOST_FILES.libraries), { recursive: true });
  for (const library of libraries) copy(library, HOST_FILES.libraries, basename(library));
  copy(loader, HOST_FILES.loader);
  copy(SYSTEM_PROGRAMS.shell, HOST_FILES.shell);
  copy(SYSTEM_PROGRAMS.env, HOST_FILES.env);
  copy(SYSTEM_PROGRAMS.perl, HOST_FILES.perl);
  copy(process.execPath, HOST_FILES.node);
  copy(program, HOST_FILES.program);
  if (packageInstaller) copy(packageInstaller, HOST_FILES.packageInstaller);
  writeFileSync(join(directory, HOST_FILES.script), START_SCRIPT);
}
