import type { Quantization } from "./quantize.js";

/** A file of a repository on the hub. */
export interface HubFile {
  readonly repo: string;
  readonly revision: string;
  readonly path: string;
}

export interface Checksum {
  readonly size: number;
  readonly sha256: string;
}

/** A model as its publisher ships it, pinned to the byte. It needs converting. */
export interface PublishedModel {
  readonly name: string;
  readonly repo: string;
  readonly revision: string;
  readonly quantization: Quantization;
  readonly files: Readonly<Record<string, Checksum>>;
}

function smolLm2(size: string, revision: string, config: Checksum, weights: Checksum): PublishedModel {
  const name = `SmolLM2-${size}-Instruct`;
  return {
    name,
    repo: `HuggingFaceTB/${name}`,
    revision,
    quantization: "Q8_0",
    files: {
      "config.json": config,
      "tokenizer_config.json": {
        size: 3764,
        sha256: "4ec77d44f62efeb38d7e044a1db318f6a939438425312dfa333b8382dbad98df",
      },
      "tokenizer.json": { size: 2104556, sha256: "9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c" },
      "model.safetensors": weights,
    },
  };
}

export const smolLm2Default = smolLm2(
  "360M",
  "a10cc1512eabd3dde888204e902eca88bddb4951",
  { size: 846, sha256: "224f72354f10d617a359cc82ad15a3c96e866b9b2ffadb81997eeea9e88e22ee" },
  { size: 723674912, sha256: "e6bffe7435d7ddc10fd3b9a9efd429dafbacb1cb17015fb5562664e7532bf86e" },
);

export const granite: PublishedModel = {
  name: "granite-3.3-2b-instruct",
  repo: "ibm-granite/granite-3.3-2b-instruct",
  revision: "707f574c62054322f6b5b04b6d075f0a8f05e0f0",
  quantization: "Q4_0",
  files: {
    "config.json": { size: 787, sha256: "9202d328d8368958aab7dad89a8e6aa35c250b3a2eedd2d8850ee0bcceca65f6" },
    "tokenizer_config.json": { size: 9930, sha256: "f65a6a5a911424c85f157c40cfbdf06e025814c755480ba2e998d7fba1178664" },
    "tokenizer.json": { size: 3476578, sha256: "91168e938f05796aa6dcca7e485e4b30ab52785320c7a6391ecef86e6c84681e" },
    "model-00001-of-00002.safetensors": {
      size: 4999999840,
      sha256: "12880d33c0ad4726af5cf8c07406905f9b496253c58ee46f52be8bde8ccf2254",
    },
    "model-00002-of-00002.safetensors": {
      size: 67121712,
      sha256: "a8757c5bf7627933e7fddbd9bab0533491b4dc0962820e0617f356ca1a379ffa",
    },
  },
};

export const catalog: readonly PublishedModel[] = [
  smolLm2(
    "135M",
    "12fd25f77366fa6b3b4b768ec3050bf629380bac",
    { size: 861, sha256: "8eb740e8bbe4cff95ea7b4588d17a2432deb16e8075bc5828ff7ba9be94d982a" },
    { size: 269060552, sha256: "5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c" },
  ),
  smolLm2Default,
  smolLm2(
    "1.7B",
    "31b70e2e869a7173562077fd711b654946d38674",
    { size: 908, sha256: "994f50b16abb4ae00880baefe03c10260b5bd608d2bf586f7056ca05a534feea" },
    { size: 3422777952, sha256: "f55217be716b6a997b97b9d8d7eb6fad02e00858f5010ec24f64603c3a98a0e8" },
  ),
  granite,
];

/** The entry of the catalog that a name stands for, in full or in short. */
export function publishedModel(name: string): PublishedModel | undefined {
  return catalog.find((entry) => shortName(entry.name) === shortName(name));
}

/** "360m" or "granite". */
function shortName(name: string): string {
  return name.toLowerCase().replace(/^(hf:)?(huggingfacetb\/|ibm-granite\/)?(smollm2-)?|(-3\.3-2b)?(-instruct)?$/g, "");
}

/** Of 64 bytes of BF16, Q8_0 keeps 34 and Q4_0 keeps 18. The rest is for the vocabulary and the embedding. */
const convertedShares = { Q8_0: 0.54, Q4_0: 0.3 } as const;

/** In bytes. `converted` is a little above the true size. */
export function modelSizes({ files, quantization }: PublishedModel): { download: number; converted: number } {
  const download = Object.values(files).reduce((sum, file) => sum + file.size, 0);
  return { download, converted: download * convertedShares[quantization] };
}
