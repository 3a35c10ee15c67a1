// The look of every page. Colours that tell data apart also differ to the colour-blind.
#pragma once

#include <string_view>

namespace wavecast::report {

inline constexpr std::string_view kStyleSheet = R"css(
:root { color-scheme: light dark;
  --page: #f6f7f9; --card: #fff; --ink: #1a212b; --soft: #5b6676; --line: #e1e5eb;
  --blue: #2a6fd6; --teal: #17a08c; --amber: #e8a020; --violet: #9463cf; --grey: #97a1af;
  --good: #12733f; --doubt: #935c00; --bad: #c0322c; }
@media (prefers-color-scheme: dark) { :root {
  --page: #101419; --card: #191f27; --ink: #e7ebf0; --soft: #9ba7b6; --line: #2c3541;
  --blue: #5b9bf5; --teal: #35c2ab; --amber: #f0b445; --violet: #b58ceb; --grey: #697585;
  --good: #5fd08f; --doubt: #f0b445; --bad: #ff8279; } }
* { box-sizing: border-box; print-color-adjust: exact; }
body { margin: 0; background: var(--page); color: var(--ink);
  font: 15px/1.5 system-ui, sans-serif; font-variant-numeric: tabular-nums; }
main { max-width: 980px; margin: auto; padding: 36px 20px; overflow-wrap: anywhere; }
header { margin: 8px 0 20px; }
section + header { margin-top: 56px; }
h1 { margin: 0; font-size: 28px; line-height: 1.25; }
h2 { margin: 0; font-size: 17px; }
p { margin: 4px 0; }
ul { margin: 8px 0 0; padding-left: 20px; }
li + li { margin-top: 4px; }
.kind { color: var(--blue); font-size: 12px; font-weight: 700; letter-spacing: .08em;
  text-transform: uppercase; }
.verdict { margin-top: 12px; font-size: 19px; }
.soft, small, footer, summary, th { color: var(--soft); }
small, footer, .legend, section > p { font-size: 13px; }
section, .tile { background: var(--card); border: 1px solid var(--line); border-radius: 10px; }
section { margin: 16px 0; padding: 18px 20px; break-inside: avoid; }
section.warnings { border-left: 4px solid var(--amber); }
summary { margin-top: 10px; cursor: pointer; font-size: 13px; }
.tiles { display: grid; gap: 12px; grid-template-columns: repeat(auto-fit, minmax(140px, 1fr)); }
.tile { padding: 12px 14px; }
.tile b { display: block; font-size: 18px; line-height: 1.5; }
.yes { color: var(--good); } .tight { color: var(--doubt); } .no { color: var(--bad); }
.unknown { color: var(--soft); }

.forward, .weights, .a { background: var(--blue); }
.backward, .gradients { background: var(--teal); }
.optimizer, .b { background: var(--amber); }
.communication, .activations { background: var(--violet); }
.other, .tensors { background: var(--grey); }
.waiting, .overhead { background:
  repeating-linear-gradient(135deg, var(--grey) 0 1.5px, var(--line) 1.5px 5px); }
.legend { display: flex; flex-wrap: wrap; gap: 2px 16px; margin: 10px 0 0; color: var(--soft); }
.legend i { display: inline-block; width: 11px; height: 11px; margin-right: 6px;
  border-radius: 2px; vertical-align: -1px; }
.bars { display: grid; grid-template-columns: fit-content(34%) 1fr auto; gap: 10px 16px;
  align-items: center; margin-top: 14px; }
.bars small { display: block; line-height: 1.3; }
.figure { text-align: right; white-space: nowrap; }
.track { position: relative; display: flex; height: 20px; }
.track i { flex: none; }
.track.thin { height: 9px; margin: 2px 0; }
.track .range { position: absolute; top: 5px; height: 10px; border: solid var(--ink);
  border-width: 0 2px; background: linear-gradient(var(--ink), var(--ink)) 0 / 100% 2px no-repeat; }
.track .capacity { position: absolute; inset: -3px auto -3px -3px; box-sizing: content-box;
  padding: 0 2px; border: 1px solid var(--soft); border-radius: 4px; }

.scroll { overflow-x: auto; margin-top: 10px; }
table { width: 100%; border-collapse: collapse; font-size: 14px; overflow-wrap: normal; }
th { font-size: 12px; font-weight: 600; text-align: left; }
th, td { padding: 6px 8px; border-bottom: 1px solid var(--line); }
td small { display: block; }
td.name { min-width: 130px; max-width: 340px; overflow-wrap: anywhere; }
td.plot { width: 24%; min-width: 70px; }
tr.out { color: var(--soft); }
tfoot td { border: 0; font-weight: 600; }
.star { color: var(--blue); }

svg { display: block; width: 100%; margin-top: 8px; font-size: 12px; fill: var(--soft); }
svg.narrow { display: none; max-width: 460px; }
.grid { stroke: var(--line); }
.limit { stroke: var(--bad); stroke-dasharray: 5 4; }
.leader { stroke: var(--soft); stroke-width: .8; }
.front { fill: none; stroke: var(--blue); stroke-dasharray: 2 3; }
.point line { stroke: var(--grey); stroke-width: 2; stroke-linecap: round; opacity: .4; }
.point circle { fill: var(--grey); stroke: var(--card); }
.point.unbeaten line { stroke: var(--blue); opacity: .6; }
.point.unbeaten circle { fill: var(--blue); }
.point.out circle { fill: var(--card); stroke: var(--grey); }
.label { paint-order: stroke; stroke: var(--card); stroke-width: 3px; stroke-linejoin: round; }
.label.unbeaten { fill: var(--ink); font-weight: 600; }

.cause-kernels { --cause: var(--blue); } .cause-communication { --cause: var(--violet); }
.cause-copies { --cause: var(--teal); } .cause-launches { --cause: var(--amber); }
.cause-loading { --cause: var(--bad); } .cause-wait { --cause: var(--ink); }
.cause-host { --cause: var(--doubt); } .cause-gaps { --cause: var(--grey); }
i[class^=cause-] { background: var(--cause); }
.lanes { display: grid; grid-template-columns: auto 1fr; gap: 6px 12px; align-items: center;
  margin-top: 14px; }
.lanes svg { height: 22px; margin: 0; background: var(--page); }
.lanes path { fill: var(--cause); }
.axis { position: relative; height: 20px; }
.axis small { position: absolute; padding-left: 3px; border-left: 1px solid var(--grey);
  white-space: nowrap; }
td.change { overflow-wrap: anywhere; }
td.change code { display: block; font-size: 12.5px; }

@media (max-width: 680px) {
  main { padding: 20px 10px; }
  section { padding: 14px 12px; }
  h1 { font-size: 23px; }
  .verdict, .tile b { font-size: 17px; }
  svg.wide, .roomy { display: none; }
  svg.narrow { display: block; }
  th, td { padding: 6px 4px; }
  td.name { min-width: 128px; }
  td.plot { width: 12%; min-width: 40px; }
  table { font-size: 13px; }
  .bars { grid-template-columns: 1fr auto; grid-auto-flow: dense; gap: 4px 12px; }
  .bars > .track { grid-column: 1 / -1; margin-bottom: 10px; }
}
)css";

}  // namespace wavecast::report
