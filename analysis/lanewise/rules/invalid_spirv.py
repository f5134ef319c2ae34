"""A cooperative instruction breaks the rules of SPIR-V, or the module cannot be read.

## Why it matters
Drivers assume that a module is valid, and may crash or compute anything if it is not. Every fault of a cooperative
matrix, vector or tensor instruction is reported at once, on the operand at fault. Specialization constants are
evaluated: a fault that rests on a default is a warning, and one that rests on a value you set is an error.

## Example
A 2x2 reduction must halve both sides, but this result is as large as its input:
```spirv
OpCapability Shader
OpCapability VulkanMemoryModel
OpCapability CooperativeMatrixKHR
OpCapability CooperativeMatrixReductionsEXT
OpExtension "SPV_KHR_cooperative_matrix"
OpExtension "SPV_EXT_cooperative_matrix_maintenance1"
OpMemoryModel Logical Vulkan
OpEntryPoint GLCompute %main "main"
OpExecutionMode %main LocalSize 32 1 1
%void = OpTypeVoid
%uint = OpTypeInt 32 0
%float = OpTypeFloat 32
%accumulator = OpConstant %uint 2
%subgroup = OpConstant %uint 3
%n16 = OpConstant %uint 16
%matrix = OpTypeCooperativeMatrixKHR %float %subgroup %n16 %n16 %accumulator
%zeros = OpConstantNull %matrix
%entry = OpTypeFunction %void
%combiner = OpTypeFunction %float %float %float
%main = OpFunction %void None %entry
%start = OpLabel
%sums = OpCooperativeMatrixReduceEXT %matrix %zeros 2x2 %add
OpReturn
OpFunctionEnd
%add = OpFunction %float None %combiner
%x = OpFunctionParameter %float
%y = OpFunctionParameter %float
%body = OpLabel
%sum = OpFAdd %float %x %y
OpReturnValue %sum
OpFunctionEnd
```
A row reduction keeps the number of rows:
```spirv
OpCapability Shader
OpCapability VulkanMemoryModel
OpCapability CooperativeMatrixKHR
OpCapability CooperativeMatrixReductionsEXT
OpExtension "SPV_KHR_cooperative_matrix"
OpExtension "SPV_EXT_cooperative_matrix_maintenance1"
OpMemoryModel Logical Vulkan
OpEntryPoint GLCompute %main "main"
OpExecutionMode %main LocalSize 32 1 1
%void = OpTypeVoid
%uint = OpTypeInt 32 0
%float = OpTypeFloat 32
%accumulator = OpConstant %uint 2
%subgroup = OpConstant %uint 3
%n16 = OpConstant %uint 16
%matrix = OpTypeCooperativeMatrixKHR %float %subgroup %n16 %n16 %accumulator
%zeros = OpConstantNull %matrix
%entry = OpTypeFunction %void
%combiner = OpTypeFunction %float %float %float
%main = OpFunction %void None %entry
%start = OpLabel
%sums = OpCooperativeMatrixReduceEXT %matrix %zeros Row %add
OpReturn
OpFunctionEnd
%add = OpFunction %float None %combiner
%x = OpFunctionParameter %float
%y = OpFunctionParameter %float
%body = OpLabel
%sum = OpFAdd %float %x %y
OpReturnValue %sum
OpFunctionEnd
```

## Limits
This is no general validator: beyond syntax and undefined ids, only what concerns cooperative types is checked, by
Vulkan's rules. Run `spirv-val` as well.

## Source
SPV_KHR_cooperative_matrix, SPV_EXT_cooperative_matrix_maintenance1, SPV_NV_cooperative_matrix2,
SPV_NV_tensor_addressing and SPV_NV_cooperative_vector, as the validator of SPIRV-Tools reads them.
"""
