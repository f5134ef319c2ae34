"""Small shaders for the tests of the command line."""

HEAD = "#version 450\nlayout(local_size_x = 64) in;\nlayout(binding = 0) buffer B { float data[]; };\n"
BODY = """\
shared float s[64];
void main() {
    uint i = gl_LocalInvocationIndex;
    s[i] = data[i];
    data[i] = s[63 - i];
}
"""
RACE = HEAD + BODY
RACE_LINE = 8
MENDED = RACE.replace("    data[i] = s", "    barrier();\n    data[i] = s")
CONFLICT = MENDED.replace("s[64]", "s[256]").replace("s[i]", "s[4 * i]").replace("s[63 - i]", "s[252 - 4 * i]")
