"""An instruction or capability has the spelling of another extension than the one that the module declares.

## Why it matters
When an extension is adopted more widely, its numbers get new names and keep the old ones as aliases: opcode 5366 is
both `OpCooperativeMatrixReduceNV` and `OpCooperativeMatrixReduceEXT`. Either assembles to the same bytes, but an
assembler from before the rename rejects the new name, and a reader is led to the wrong specification. Disassemblers
always print the newest name.

## Example
```spirv
OpCapability Shader
OpCapability VulkanMemoryModel
OpCapability CooperativeMatrixKHR
OpCapability CooperativeMatrixReductionsNV
OpExtension "SPV_KHR_cooperative_matrix"
OpExtension "SPV_NV_cooperative_matrix2"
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
The fix writes the name that the declared extension uses:
```spirv
OpCapability Shader
OpCapability VulkanMemoryModel
OpCapability CooperativeMatrixKHR
OpCapability CooperativeMatrixReductionsNV
OpExtension "SPV_KHR_cooperative_matrix"
OpExtension "SPV_NV_cooperative_matrix2"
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
%sums = OpCooperativeMatrixReduceNV %matrix %zeros Row %add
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
A binary does not record spellings. CooperativeMatrixConversionsNV and CooperativeMatrixConversionsEXT are different
capabilities, not aliases: either one without its own extension is `invalid-spirv`.

## Source
The `aliases` of the SPIR-V grammar in SPIRV-Headers.
"""
