// A 16x8 tile is loaded with the stride of a 16x16 one, and runs off the end of its array.
#version 450
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types : require

layout(local_size_x = 32) in;
layout(binding = 0) readonly buffer Source { float16_t source[]; };
layout(binding = 1) writeonly buffer Result { float16_t result[]; };

shared float16_t tile[128];

void main() {
    for (uint i = gl_LocalInvocationIndex; i < 128; i += 32)
        tile[i] = source[i];
    barrier();

    coopmat<float16_t, gl_ScopeSubgroup, 16, 8, gl_MatrixUseA> m;
    coopMatLoad(m, tile, 0, 16, gl_CooperativeMatrixLayoutRowMajor);
    coopMatStore(m, result, 0, 8, gl_CooperativeMatrixLayoutRowMajor);
}
