#!/usr/bin/env bash
# Puts the compiled parts together: the JavaScript package in js/dist/lib, and the page in build/site.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
site=build/site

rm -rf js/dist "$site"
js/node_modules/.bin/tsc --project js
cp build/web/dimwise.wasm js/dist/lib/

emscripten=$(em-config EMSCRIPTEN_ROOT)
licences=(LICENSE /usr/share/doc/{lib{fast-float,fmt,protozero,xxhash},nlohmann-json3}-dev/copyright
          "$emscripten"/{LICENSE,system/lib/libc/musl/COPYRIGHT,system/lib/libcxx/LICENSE.TXT})
{
  echo "dimwise.wasm holds dimwise, fast_float, {fmt}, protozero, xxHash, nlohmann-json, and the"
  echo "libraries of Emscripten, musl and LLVM. Their licences follow, in that order."
  for file in "${licences[@]}"; do printf '\n\n%s\n\n' ----------; cat "$file"; done
} >js/dist/lib/LICENSES.txt

mkdir -p "$site/examples"
cp -r js/dist/{lib,page} js/page/index.html "$site/"
rm "$site"/*/*.d.ts "$site/lib/node.js"
cp js/page/{page.css,icon.svg} "$site/page/"
cp src/render/html/page.css "$site/page/report.css"
cat src/render/html/{common,plots,values}.js >"$site/page/report.js"
cp examples/*.onnx "$site/examples/"
