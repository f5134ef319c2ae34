"""A `lanewise: ignore` comment suppresses nothing.

## Why it matters
The fault was mended, the code has moved, or the rule's name is misspelt. Left in place, the comment would hide the next
fault on that line.

## Example
```glsl
#version 450
layout(local_size_x = 32) in;
shared uint values[32];
void main() {
    values[gl_LocalInvocationIndex] = 0; // lanewise: ignore out-of-bounds
}
```
Remove the comment:
```glsl
#version 450
layout(local_size_x = 32) in;
shared uint values[32];
void main() {
    values[gl_LocalInvocationIndex] = 0;
}
```

## Limits
A comment in a header is not reported, since another file that includes it may need it.

## Source
None: this is about lanewise itself.
"""
