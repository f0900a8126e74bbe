// The field in which SQL is written: CodeMirror, with the console's colours, names and errors.

import { completeNames } from "./completion.js";
import { html } from "./dom.js";
import * as library from "./libraries.js";

const { EditorState, EditorView, PostgreSQL, tags } = library;

const LOOK = [
  EditorView.theme({
    "&": { height: "100%" },
    "&.cm-focused": { outline: "none" },
    ".cm-scroller": { font: "13px/1.6 var(--mono)" },
    ".cm-content": { caretColor: "var(--text)", padding: "8px 0" },
    ".cm-gutters": { background: "none", border: "none", color: "var(--faint)", paddingLeft: "6px" },
    ".cm-tooltip": { background: "var(--surface)", border: "1px solid var(--line)", borderRadius: "6px" },
    ".cm-tooltip-autocomplete ul li[aria-selected]": { background: "var(--tint)", color: "var(--text)" },
    ".cm-lintRange-error": { background: "none", textDecoration: "underline wavy var(--poor)" },
  }),
  library.syntaxHighlighting(
    library.HighlightStyle.define([
      { tag: [tags.keyword, tags.typeName, tags.null, tags.bool], color: "var(--accent)" },
      { tag: [tags.string, tags.number], color: "var(--fair)" },
      { tag: tags.comment, color: "var(--faint)" },
    ]),
  ),
];

export class CodeEditor {
  element = html("div", { class: "code" });
  // The page's policy allows no inline styles, and in a shadow root CodeMirror needs none.
  #view = new EditorView({ parent: this.element.attachShadow({ mode: "open" }) });
  #extensions;

  /**
   * @param {() => void} onRun
   * @param {(text: string) => void} onChange
   */
  constructor(onRun, onChange) {
    const keys = [{ key: "Mod-Enter", run: () => (onRun(), true) }, ...library.defaultKeymap, ...library.historyKeymap];
    this.#extensions = [
      LOOK,
      PostgreSQL.language,
      library.lineNumbers(),
      library.history(),
      library.keymap.of(keys),
      library.autocompletion({ override: [completeNames, library.keywordCompletionSource(PostgreSQL, true)], icons: false }),
      EditorView.lineWrapping,
      EditorView.contentAttributes.of({ "aria-label": "SQL" }),
      EditorView.updateListener.of((update) => update.docChanged && onChange(update.state.doc.toString())),
    ];
  }

  /** @param {string} text It starts a history of edits of its own. */
  show(text) {
    this.#view.setState(EditorState.create({ doc: text, selection: { anchor: text.length }, extensions: this.#extensions }));
  }

  focus() {
    this.#view.focus();
  }

  /** The selected text, or else all of it, and where that starts. */
  chosen() {
    const { doc, selection } = this.#view.state;
    const selected = doc.sliceString(selection.main.from, selection.main.to);
    return selected.trim() ? { sql: selected, start: selection.main.from } : { sql: doc.toString(), start: 0 };
  }

  /**
   * Underlines the word at which a statement failed, unless the text has changed since. Returns its line, or 0.
   * @param {{sql: string, start: number}} chosen
   * @param {{message: string, position?: number}} [error]
   */
  mark({ sql, start }, error) {
    const { state } = this.#view;
    if (!error?.position || state.sliceDoc(start, start + sql.length) !== sql) {
      this.#view.dispatch(library.setDiagnostics(state, []));
      return 0;
    }
    const offset = Math.min([...sql].slice(0, error.position - 1).join("").length, sql.trimEnd().length - 1);
    const from = start + offset;
    const to = from + (/^("[^"]*"|[\p{L}\w$])+/u.exec(sql.slice(offset))?.[0].length ?? 1);
    this.#view.dispatch(library.setDiagnostics(state, [{ from, to, severity: "error", message: error.message }]));
    this.#view.dispatch({ effects: EditorView.scrollIntoView(from) });
    return state.doc.lineAt(from).number;
  }
}
