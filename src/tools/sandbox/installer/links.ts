import { z } from "zod";

const releaseSchema = z.object({ dist: z.object({ tarball: z.string() }).optional() });
/** npm's page of a package or of one version, and the JSON form of a Python index. */
const pageSchema = releaseSchema.extend({
  versions: z.record(z.string(), releaseSchema.catch({})).catch({}),
  files: z.array(z.object({ url: z.string() })).catch([]),
});

export function isArchive(path: string): boolean {
  return /\.(whl|zip|t[gblx]z|tar(\.(gz|bz2|xz|lz|lzma))?)$/i.test(path);
}

/** The package files that an index page links to. Other links, such as those in a README, may lead anywhere. */
export function findDownloads(page: string, url: URL): URL[] {
  if (!/^\s*\{/.test(page)) {
    const base = URL.parse(findHrefs("base", page)[0] ?? "", url.href) ?? url;
    return findHrefs("a", page)
      .flatMap((target) => URL.parse(target, base.href) ?? [])
      .filter(({ pathname }) => isArchive(pathname));
  }
  try {
    const { dist, versions, files } = pageSchema.parse(JSON.parse(page.trim()));
    return [dist, ...Object.values(versions).map((each) => each.dist)]
      .flatMap((each) => each?.tarball ?? [])
      .concat(files.map((file) => file.url))
      .flatMap((target) => URL.parse(target, url.href) ?? []);
  } catch {
    // The installer says what is wrong with the page.
    return [];
  }
}

function findHrefs(tag: string, html: string): string[] {
  const link = new RegExp(
    `<${tag}\\s(?:"[^"]*"|'[^']*'|[^"'>])*?(?<=\\s)href\\s*=\\s*("[^"]*"|'[^']*'|[^\\s>]+)`,
    "gi",
  );
  return [...html.matchAll(link)].map(([, target = ""]) =>
    target
      .replace(/^["']|["']$/g, "")
      .replace(/&(?:amp|#(\d+|x[\da-f]+));/gi, (_, code) => (code ? String.fromCharCode(Number(`0${code}`)) : "&")),
  );
}
