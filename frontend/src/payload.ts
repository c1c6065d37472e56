// Generated from the pydantic models by `make frontend`. Do not edit.

export type CardPayload = ContentCard | ErrorCard | EndingCard;
export type WorkerRequest = PageRequest | LinkRequest | CardRunRequest | CardCalculatorRequest;
export type WorkerResponse = PageResponse | LinkResponse | SceneResponse | ErrorResponse | MissingModelResponse;
export type PanelName =
  | "maps"
  | "source"
  | "source_to_hide"
  | "source_to_forget"
  | "flow"
  | "ribbons"
  | "output"
  | "gates"
  | "origins"
  | "heatmap"
  | "focus"
  | "heads"
  | "dependence"
  | "occlusion"
  | "network"
  | "versus"
  | "coverage"
  | "vocabulary"
  | "journey"
  | "circuit"
  | "drag"
  | "loss"
  | "costs"
  | "totals"
  | "departure"
  | "changes"
  | "why_not"
  | "beam"
  | "shrink"
  | "formulas"
  | "attention_formula"
  | "generator_formula"
  | "p_gen_formula"
  | "mixture_formula"
  | "copy_share_formula"
  | "loss_formula"
  | "coverage_formula";

export interface SchemaRoot {
  [k: string]: unknown;
}
export interface AppCoursePayload {
  outline: ChapterOutline[];
  is_deck: boolean;
  position: CardPosition;
  cards: {
    [k: string]: CardPayload;
  };
  changed_scene: RunScene | CalculatorPayload | null;
}
/**
 * What the browser needs for navigation and scoring, without loading any card.
 */
export interface ChapterOutline {
  id: string;
  title: string;
  role: "front" | "lesson" | "ending" | "class" | "gallery";
  question_keys: (string | null)[];
}
export interface CardPosition {
  chapter: number;
  card: number;
  is_revealed: boolean;
  cursor: Cursor | null;
}
/**
 * The step, run and map that the player displays.
 */
export interface Cursor {
  step: number;
  run: "free" | "fed";
  map: string;
}
export interface ContentCard {
  /**
   * @default "content"
   */
  kind: "content";
  text: CardText;
  scene: RunScene | CalculatorPayload;
  /**
   * @default null
   */
  setup: ModelSetup | null;
  /**
   * @default []
   */
  stored_runs: RunScene[];
}
/**
 * `title` and `warnings` are plain text. The other strings are HTML.
 */
export interface CardText {
  title: string;
  body: string;
  question: string;
  choices: string[];
  feedback: string[];
  correct_index: number | null;
  explanation: string;
  invitation: string;
  speaker_notes: string;
  warnings: string[];
}
/**
 * One run of a card's model.
 */
export interface RunScene {
  /**
   * @default "run"
   */
  kind: "run";
  view: PlayerPayload;
  cursor: Cursor;
  options: RunOptions;
  /**
   * @default ""
   */
  label: string;
}
export interface PlayerPayload {
  id: string;
  subject: string;
  panels: string[];
  reasons: {
    [k: string]: string;
  };
  lacking: string[];
  live: boolean;
  can_reset: boolean;
  attention_only: boolean;
  only_fed: boolean;
  only_softmax: boolean;
  model: string;
  unit: string;
  has_pieces: boolean;
  is_decoder_only: boolean;
  has_reliance: boolean;
  has_pointer: boolean;
  has_coverage: boolean | null;
  maps: string[];
  vocab_size: number | null;
  generator_size: number | null;
  unk_id: number | null;
  eos_id: number | null;
  what_if: WhatIf;
  search: string;
  beam: number;
  source: SourceToken[];
  unread: string;
  unread_tokens: number;
  runs: ByRun_RunPayload_;
  details: PanelData;
  glossary: {
    [k: string]: GlossaryEntry;
  };
}
/**
 * Interventions on a run. The defaults change nothing. Indices are 0-based.
 */
export interface WhatIf {
  /**
   * @maxItems 1000
   * @default []
   */
  hide: number[];
  /**
   * @default null
   */
  p_gen: number | null;
  /**
   * @default null
   */
  p_gen_step: number | null;
  /**
   * @maxItems 1000
   * @default []
   */
  p_gen_at: [number, number, ...unknown[]][];
  /**
   * @default false
   */
  hard: boolean;
  /**
   * @maxItems 1000
   * @default []
   */
  unknown: string[];
  /**
   * @default null
   */
  vocab_size: number | null;
  /**
   * @maxItems 1000
   * @default []
   */
  start: string[];
  /**
   * @maxItems 4096
   * @default []
   */
  heads_off: [number, number, ...unknown[]][];
}
export interface SourceToken {
  token: string;
  text: string;
  id: number | null;
  state: number[];
  unknown: boolean;
  role: "text" | "marker" | "sink" | "output";
  gap: string;
}
export interface ByRun_RunPayload_ {
  free?: RunPayload;
  fed?: RunPayload;
}
export interface RunPayload {
  steps: StepPayload[];
  notices: string[];
  loss: number | null;
  misses: number;
  overlap: number;
  most_attending_step: number[];
}
export interface StepPayload {
  token: string;
  space_before: boolean;
  id: number | null;
  p_vocab: number | null;
  p_pointer: number | null;
  generated: number | null;
  copied: number | null;
  probability: number | null;
  p_gen: number | null;
  p_copy: number | null;
  switch_terms: {
    [k: string]: number;
  };
  switch_logit: number;
  switch_push: number | null;
  copy_share: number | null;
  reliance: number | null;
  state: number[];
  context: number[];
  coverage_loss: number;
  kind: "both" | "vocab_only" | "source_only" | "neither";
  miss: boolean;
  loss: number | null;
  text: string;
  candidates: Candidate[];
  maps: {
    [k: string]: number[];
  };
  sparse: {
    [k: string]: number[];
  };
  peaks: {
    [k: string]: number;
  };
  piece: string | null;
  unknown: boolean;
  own_p_gen: number;
  switch_was_set: boolean;
  kind_name: string;
  why: string;
  generator: number[];
  pointer: number[];
  final: number[];
}
/**
 * The probabilities of one token at one step.
 */
export interface Candidate {
  token: string;
  text: string;
  id: number;
  p_vocab: number;
  p_pointer: number;
  generated: number;
  copied: number;
  probability: number;
  rank: number;
  /**
   * @default null
   */
  blocked: "min_length" | "no_repeat_ngram" | null;
}
/**
 * The data that only one panel needs, by panel name.
 */
export interface PanelData {
  ribbons?: ByRunListStr__;
  changes?: ChangesData;
  why_not?: WhyNotData;
  heads?: HeadsData;
  dependence?: ByRun_DependenceData_;
  network?: NetworkData;
  versus?: ModelOutput[];
  coverage?: ByRunListListFloat___;
  heatmap?: ByRun_Union_SentenceHeatmap__NoneType__;
  origins?: ByRunListList_OutputSegment___;
  vocabulary?: ByRunList_OovWord__;
  circuit?: CircuitData;
  journey?: ByRunList_TokenIds__;
  shrink?: number[];
  costs?: GeneratorLoss[];
  totals?: TotalsData;
  departure?: DepartureData;
}
export interface ByRunListStr__ {
  free?: string[];
  fed?: string[];
}
export interface ChangesData {
  phrases: string[];
  original: DiffLine;
  changed: DiffLine[];
  losses: LossSummary[];
}
export interface DiffLine {
  label: string;
  words: DiffWord[];
}
export interface DiffWord {
  text: string;
  probability: number | null;
  marked: boolean;
}
export interface LossSummary {
  mean: number | null;
  misses: number;
}
export interface WhyNotData {
  word: string;
  answers: ByRunListStr__ | null;
}
export interface HeadsData {
  heads: HeadScore[];
  steps: number;
  can_turn_off: boolean;
  recorded: [number, number, ...unknown[]][][];
}
export interface HeadScore {
  /**
   * @maxItems 2
   */
  head: [number, number, ...unknown[]];
  name: string;
  copy_score: number;
  induction_score: number | null;
}
export interface ByRun_DependenceData_ {
  free?: DependenceData;
  fed?: DependenceData;
}
export interface DependenceData {
  lines: string[];
  parts: DependentPhrase[];
}
export interface DependentPhrase {
  text: string;
  /**
   * @maxItems 2
   */
  steps: [number, number, ...unknown[]];
  shares: number[];
  lines: number[];
}
export interface NetworkData {
  frames: ByRunListListInt___;
  groups: string[];
  /**
   * @maxItems 2
   */
  size: [number, number, ...unknown[]];
  parts: {
    [k: string]: string;
  };
  stages: ModelChoice[];
}
export interface ByRunListListInt___ {
  free?: number[][];
  fed?: number[][];
}
export interface ModelChoice {
  label: string;
  model: string;
}
export interface ModelOutput {
  model: string;
  trait: string;
  phrases: [string, string, ...unknown[]][];
  remark: string;
}
export interface ByRunListListFloat___ {
  free?: number[][];
  fed?: number[][];
}
export interface ByRun_Union_SentenceHeatmap__NoneType__ {
  free?: SentenceHeatmap | null;
  fed?: SentenceHeatmap | null;
}
export interface SentenceHeatmap {
  rows: [number, number, ...unknown[]][];
  columns: [number, number, ...unknown[]][];
  shares: {
    [k: string]: number[][];
  };
}
export interface ByRunListList_OutputSegment___ {
  free?: OutputSegment[][];
  fed?: OutputSegment[][];
}
export interface OutputSegment {
  /**
   * @maxItems 2
   */
  steps: [number, number, ...unknown[]];
  positions: [number, number, ...unknown[]] | null;
  jumps: boolean;
}
export interface ByRunList_OovWord__ {
  free?: OovWord[];
  fed?: OovWord[];
}
export interface OovWord {
  text: string;
  id: number;
  steps: number[];
}
export interface CircuitData {
  waterfalls: ByRunListListTupleFloat_Float____;
  sigmoid: [number, number, ...unknown[]][];
}
export interface ByRunListListTupleFloat_Float____ {
  free?: [number, number, ...unknown[]][][];
  fed?: [number, number, ...unknown[]][][];
}
export interface ByRunList_TokenIds__ {
  free?: TokenIds[];
  fed?: TokenIds[];
}
export interface TokenIds {
  position: number | null;
  embedded: number | null;
  fed_back: number;
  stops: boolean;
}
export interface GeneratorLoss {
  alone: number | null;
}
export interface TotalsData {
  kinds: KindTotal[];
  coverage: number;
}
export interface KindTotal {
  kind: "both" | "vocab_only" | "source_only" | "neither";
  name: string;
  words: number;
  loss: number | null;
  misses: number;
}
export interface DepartureData {
  step: number | null;
  free: DiffWord[];
  fed: DiffWord[];
}
export interface GlossaryEntry {
  name: string;
  text: string;
  equations: [string, string, ...unknown[]][];
  part: string;
  caption: string | null;
  variant: string;
  code: string;
  source: string;
}
/**
 * All options of one run as one value, for cache keys and links.
 *
 * Old lesson links hold a hash of this class's `repr`, so a new field needs `repr=False`.
 */
export interface RunOptions {
  /**
   * @maxItems 1000
   * @default []
   */
  hide: number[];
  /**
   * @default null
   */
  p_gen: number | null;
  /**
   * @default null
   */
  p_gen_step: number | null;
  /**
   * @maxItems 1000
   * @default []
   */
  p_gen_at: [number, number, ...unknown[]][];
  /**
   * @default false
   */
  hard: boolean;
  /**
   * @maxItems 1000
   * @default []
   */
  unknown: string[];
  /**
   * @default null
   */
  vocab_size: number | null;
  /**
   * @maxItems 1000
   * @default []
   */
  start: string[];
  /**
   * @maxItems 4096
   * @default []
   */
  heads_off: [number, number, ...unknown[]][];
  /**
   * The beam width. 1 is greedy search.
   *
   * @default null
   */
  beam: number | null;
  /**
   * Minimum output length in tokens.
   *
   * @default null
   */
  min_length: number | null;
  /**
   * Maximum output length in tokens.
   *
   * @default null
   */
  max_length: number | null;
  /**
   * Block repeated n-grams of this length.
   *
   * @default null
   */
  no_repeat_ngram: number | null;
  /**
   * Truncate the source to this many tokens. 0 keeps all.
   *
   * @default null
   */
  truncate: number | null;
  /**
   * @default ""
   */
  watch: string;
  /**
   * @default false
   */
  occlusion: boolean;
  /**
   * @default false
   */
  reliance: boolean;
  /**
   * @default false
   */
  induction: boolean;
}
/**
 * If a field is invalid, `error_message` is set and the sections have no results.
 */
export interface CalculatorPayload {
  /**
   * @default "calculator"
   */
  kind: "calculator";
  sections: CalculatorSection[];
  error_message: string;
}
export interface CalculatorSection {
  view: string;
  fields: CalculatorField[];
  /**
   * @default []
   */
  id_rows: IdRow[];
  /**
   * @default null
   */
  table: CalculatorTable | null;
}
export interface CalculatorField {
  name: string;
  label: string;
  value: string;
}
export interface IdRow {
  title: string;
  subtitle: string;
  words: [string, number, boolean, ...unknown[]][];
}
export interface CalculatorTable {
  title: string;
  subtitle: string;
  columns: string[];
  rows: string[][];
  /**
   * @default []
   */
  bars: [number, number, ...unknown[]][];
  /**
   * @default ""
   */
  note: string;
  file_name: string;
  csv_base64: string;
}
/**
 * The settings of a card that runs a model.
 */
export interface ModelSetup {
  text: string;
  reference: string;
  panels_before_answer: string[];
  glossary_key: string;
}
export interface ErrorCard {
  /**
   * @default "error"
   */
  kind: "error";
  message: string;
}
/**
 * The browser draws the ending from the reader's stored answers.
 */
export interface EndingCard {
  /**
   * @default "ending"
   */
  kind: "ending";
}
export interface CardCalculatorRequest {
  /**
   * @default "card_calculator"
   */
  kind: "card_calculator";
  card_key: string;
  fields: {
    [k: string]: string;
  };
}
/**
 * Asks for a card's run with `model`, and with `changes` applied to `options`.
 */
export interface CardRunRequest {
  /**
   * @default "card_run"
   */
  kind: "card_run";
  card_key: string;
  model: string;
  options: RunOptions;
  changes: {
    [k: string]: unknown;
  } | null;
}
/**
 * Sent by the browser to open a page, or to change the current card's scene.
 */
export interface CourseRequest {
  reader: ReaderReport;
  /**
   * @default null
   */
  page: "lessons" | "deck" | "start" | "step_through" | null;
  /**
   * @default {}
   */
  changes: {
    [k: string]: unknown;
  } | null;
  /**
   * @default null
   */
  model: string | null;
  /**
   * @default {}
   */
  calculator_fields: {
    [k: string]: string;
  };
}
/**
 * Sent by the browser whenever the reader moves.
 */
export interface ReaderReport {
  chapter: number;
  card: number;
  is_revealed: boolean;
  cursor: Cursor | null;
  loaded_cards: string[];
}
export interface ErrorResponse {
  /**
   * @default "error"
   */
  kind: "error";
  message: string;
}
/**
 * Asks only for the link of the page `query` at `cursor`.
 */
export interface LinkRequest {
  /**
   * @default "link"
   */
  kind: "link";
  query: string;
  cursor: Cursor;
}
export interface LinkResponse {
  /**
   * @default "link"
   */
  kind: "link";
  query: string;
}
export interface LiveSitePayload {
  outline: ChapterOutline[];
  source_url: string | null;
  version: string;
  runtime: RuntimeManifest;
  pages: string[];
  first_page: PageResponse;
}
export interface RuntimeManifest {
  worker_url: string;
  notice_url: string;
  lock_file: string;
  loader: RuntimeFile;
  interpreter_script: RuntimeFile;
  interpreter: RuntimeFile;
  standard_library: RuntimeFile;
  packages: RuntimeFile;
  models: {
    [k: string]: RuntimeFile;
  };
  initial_models: string[];
}
/**
 * A gzipped file. Its name has a hash of its content, so a cached copy is never stale.
 */
export interface RuntimeFile {
  url: string;
  byte_count: number;
}
/**
 * The calculator's page has `calculator`. Every other page has `screen` and `controls`.
 */
export interface PageResponse {
  /**
   * @default "page"
   */
  kind: "page";
  query: string;
  page: string;
  /**
   * @default null
   */
  screen: StartPayload | null;
  /**
   * @default null
   */
  controls: PageControls | null;
  /**
   * @default null
   */
  calculator: CalculatorPayload | null;
}
/**
 * The first screen. If `text` cannot be traced, `player` is None and `messages` says why.
 */
export interface StartPayload {
  tasks: ModelChoice[];
  task: string | null;
  text: string;
  is_editable: boolean;
  messages: string[];
  player: PlayerPayload | null;
  cursor: Cursor | null;
  autoplay: boolean;
}
export interface PageControls {
  model: string;
  models: {
    [k: string]: string;
  };
  examples: [number, string, ...unknown[]][];
  reference: string;
  search_fields: SearchField[];
}
export interface SearchField {
  name: string;
  description: string;
  minimum: number;
  maximum: number;
  default: number;
  value: number | null;
}
/**
 * The worker downloads `model`, and then repeats the request.
 */
export interface MissingModelResponse {
  /**
   * @default "missing_model"
   */
  kind: "missing_model";
  model: string;
}
/**
 * One thing that the reader did. It has the fields of the player's `RunRequest`, and more.
 */
export interface PageAction {
  page?: string;
  task?: string;
  text?: string;
  reference?: string;
  example?: number;
  model?: string;
  changes?: {
    [k: string]: unknown;
  } | null;
  cursor?: Cursor;
  calculator_fields?: {
    [k: string]: string;
  };
}
/**
 * Asks for the page of the link `query`, after `actions`.
 */
export interface PageRequest {
  /**
   * @default "page"
   */
  kind: "page";
  query: string;
  actions: PageAction[];
}
export interface SceneResponse {
  /**
   * @default "scene"
   */
  kind: "scene";
  scene: RunScene | CalculatorPayload;
}
export interface SitePayload {
  outline: ChapterOutline[];
  source_url: string | null;
  version: string;
}
/**
 * The root from which the types of all requests and responses are generated.
 */
export interface WorkerExchange {
  request: WorkerRequest;
  response: WorkerResponse;
}
