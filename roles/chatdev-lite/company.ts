/** One conversation between two roles. */
export interface Phase {
  readonly name: string;
  readonly instructor: string;
  readonly assistant: string;
  readonly prompt: string;
  /** The maximum number of assistant turns. The assistant speaks first and last. */
  readonly rounds: number;
}

/** Phases that repeat while the problem that they fix remains. */
export interface Cycle {
  readonly name: string;
  readonly phases: readonly Phase[];
  readonly times: number;
}

/** The company's roles, and the order of its phases. */
export interface Company {
  readonly background: string;
  readonly roles: Readonly<Record<string, string>>;
  readonly chain: readonly (Phase | Cycle)[];
}

const [ceo, cpo, cto, programmer, tester] = [
  "Chief Executive Officer",
  "Chief Product Officer",
  "Chief Technology Officer",
  "Programmer",
  "Software Test Engineer",
];
const role = (duty: string): string => `{chatdev_prompt} You are its {role_name}. ${duty}`;
const phase = (name: string, instructor: string, assistant: string, rounds: number, prompt: string): Phase => ({
  name,
  instructor,
  assistant,
  rounds,
  prompt,
});

export const defaultCompany: Company = {
  background: "A small software company is making a program for a customer.",
  roles: {
    [ceo]: role("You see to it that the customer gets what was asked for, and no more."),
    [cpo]: role("You decide what the product is like to use, and you explain it."),
    [cto]: role("You choose the simplest technology that will do."),
    [programmer]: role("You write complete code that runs."),
    [tester]: role("You find out why a program fails."),
  },
  chain: [
    phase(
      "DemandAnalysis",
      ceo,
      cpo,
      2,
      "The customer asks: {task}\n\nThe product runs in a terminal. Say in one sentence what kind of program it is to be.",
    ),
    phase(
      "LanguageChoose",
      ceo,
      cto,
      2,
      "The customer asks: {task}\nThe product: {modality}\n\nChoose its language. If the customer named none, choose python.",
    ),
    phase(
      "Coding",
      cto,
      programmer,
      1,
      "The customer asks: {task}\nThe product: {modality}\n\nWrite the whole program in {language}, in as few files as will do.",
    ),
    {
      name: "CodeCompleteAll",
      times: 3,
      phases: [
        phase(
          "CodeComplete",
          cto,
          programmer,
          1,
          "The customer asks: {task}\n\n{codes}\n\nParts of {unimplemented_file} are still empty. Write that file in full.",
        ),
      ],
    },
    {
      name: "Test",
      times: 3,
      phases: [
        phase(
          "TestErrorSummary",
          tester,
          programmer,
          1,
          "{codes}\n\nRunning it gave:\n{test_reports}\n\nSay in two sentences what causes this error.",
        ),
        phase(
          "TestModification",
          cto,
          programmer,
          1,
          "The customer asks: {task}\n\n{codes}\n\nRunning it gave:\n{test_reports}\nThe cause: {error_summary}\n\nPut that right.",
        ),
      ],
    },
    phase(
      "Manual",
      ceo,
      cpo,
      1,
      "The customer asked: {task}\n\n{codes}\n\nWrite a short manual in Markdown: what the program does, and how to use it. It is started with: {command}",
    ),
  ],
};
