# The release of each library that is fetched if it is missing: its repository on GitHub, its tag,
# and the SHA-256 of that tag's archive.

set(dimwise_release_benchmark google/benchmark v1.7.1
    6430e4092653380d9dc4ccb45a1e2dc9259d581f4866dc0759713126056bc1d7)
set(dimwise_release_cli11 CLIUtils/CLI11 v2.1.2
    26291377e892ba0e5b4972cdfd4a2ab3bf53af8dac1f4ea8fe0d1376b625c8cb)
set(dimwise_release_fast_float fastfloat/fast_float v3.9.0
    a10443e13748291709b422b2da49fc6753a1a43bf24205d4600595dfe3d811bb)
set(dimwise_release_fmt fmtlib/fmt 9.1.0
    5dea48d1fcddc3ec571ce2058e13910a0d4a6bab4cc09a809d8b1dd1c88ae6f2)
set(dimwise_release_googletest google/googletest release-1.12.1
    81964fe578e9bd7c94dfdb09c8e4d6e6759e19967e397dbea48d1c10e45d0df2)
set(dimwise_release_highway google/highway 1.0.3
    566fc77315878473d9a6bd815f7de78c73734acdcb745c3dde8579560ac5440e)
set(dimwise_release_nlohmann_json nlohmann/json v3.11.2
    d69f9deb6a75e2580465c6c4c5111b89c4dc2fa94e3a85fcd2ffcd9a143d9273)
set(dimwise_release_protozero mapbox/protozero v1.7.1
    27e0017d5b3ba06d646a3ec6391d5ccc8500db821be480aefd2e4ddc3de5ff99)
set(dimwise_release_tomlplusplus marzer/tomlplusplus v3.3.0
    fc1a5eb410f3c67e90e5ad1264a1386d020067cfb01b633cc8c0441789aa6cf2)
set(dimwise_release_xxhash Cyan4973/xxHash v0.8.1
    3bb6b7d6f30c591dd65aaaff1c8b7a5b94d81687998ca9400082c739a690436c)
