#version 460
#extension GL_GOOGLE_include_directive : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_clustered : require
#extension GL_KHR_shader_subgroup_quad : require
#extension GL_KHR_shader_subgroup_rotate : require
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_KHR_shader_subgroup_shuffle_relative : require
#extension GL_KHR_shader_subgroup_vote : require
#define LANES 64
#include "probe.glsl"

void main() {
  vec4 a = floats(0);
  uvec4 u = bits(0);
  int s = int(u.x);
  uint id = gl_SubgroupInvocationID;
  SHOW(subgroupAdd(a));
  SHOW(vec4(subgroupMul(1 + a.x / 8), subgroupMin(a.y), subgroupMax(a.z), subgroupInclusiveAdd(a.w)));
  SHOW(vec2(subgroupExclusiveAdd(a.x), max(subgroupExclusiveMax(a.y), -9)));
  SHOW(uvec4(subgroupMin(s), subgroupMax(u.x), subgroupExclusiveMin(u.x), subgroupExclusiveMax(s)));
  SHOW(uvec4(subgroupInclusiveAnd(u.x | u.y), subgroupExclusiveOr(u.x & u.y), subgroupXor(u.z), subgroupInclusiveMul(u.w | 1)));
  SHOW(uvec3(subgroupAnd(a.x > -3.9), subgroupInclusiveOr(a.x > 3), subgroupExclusiveXor(a.x > 0)));
  SHOW(vec4(subgroupClusteredAdd(a.xy, 4), subgroupClusteredMax(a.z, 8), subgroupClusteredMul(a.w, 2)));
  SHOW(uvec4(subgroupClusteredMin(s, 16), subgroupClusteredXor(u.y, 32), subgroupClusteredOr(u.z, 1), subgroupClusteredAnd(u.w, 2)));
  SHOW(subgroupShuffle(a, u.x % 32));
  SHOW(uvec3(subgroupShuffleXor(u.xy, 5), subgroupBroadcast(u.z, 17)));
  float up = subgroupShuffleUp(a.x, 3), down = subgroupShuffleDown(a.y, 7);
  SHOW(vec2(id >= 3 ? up : 0, id < 25 ? down : 0));
  SHOW(vec3(subgroupRotate(a.xy, 11), subgroupClusteredRotate(a.z, 3, 8)));
  SHOW(vec4(subgroupQuadBroadcast(a.x, 2), subgroupQuadSwapHorizontal(a.x), subgroupQuadSwapVertical(a.x), subgroupQuadSwapDiagonal(a.x)));
  SHOW(uvec4(subgroupAny(a.x > 3.8), subgroupAll(a.x < 3.8), subgroupAllEqual(lane / 48), subgroupAllEqual(vec2(1, lane / 32))));
  uvec4 ballot = subgroupBallot(a.x > 1);
  SHOW(ballot);
  SHOW(uvec3(subgroupBallotBitCount(ballot), subgroupBallotInclusiveBitCount(ballot), subgroupBallotExclusiveBitCount(ballot)));
  SHOW(uvec4(subgroupBallotFindLSB(ballot), subgroupBallotFindMSB(ballot), subgroupBallotBitExtract(ballot, 31 - id), subgroupInverseBallot(ballot)));
  SHOW(uvec4(gl_SubgroupLtMask.x, gl_SubgroupGeMask.x, gl_SubgroupEqMask.x, gl_NumSubgroups));
  if (a.y > 0) {
    SHOW(vec4(subgroupAdd(a.x), subgroupExclusiveAdd(a.x), subgroupBroadcastFirst(a.x), subgroupClusteredAdd(a.x, 8)));
    SHOW(uvec2(subgroupElect(), subgroupBallot(true).x));
  }
}
