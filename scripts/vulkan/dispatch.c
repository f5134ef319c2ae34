// Runs one compute shader on the first Vulkan device, with every feature that it has turned on.
//     cc dispatch.c -lvulkan -o dispatch && ./dispatch JOB RESULT
// jobs.py writes the job. The result is each buffer's bytes afterwards, in order.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vulkan.h>

#define MOST 64
#define WAIT_NANOSECONDS 10000000000ull
#define CHECK(call) do { VkResult r = (call); if (r) { fprintf(stderr, "%s: %d\n", #call, r); exit(1); } } while (0)
#define TYPE(name) .sType = VK_STRUCTURE_TYPE_##name

// Each feature structure is a header and some flags, so its number is enough, and old headers will do.
static const struct { const char *extension; int type; } FEATURES[] = {
    {NULL, 49}, {NULL, 51}, {NULL, 53},  // Vulkan 1.1 to 1.3.
    {"VK_KHR_cooperative_matrix", 1000506000},
    {"VK_NV_cooperative_matrix2", 1000593000},
    {"VK_EXT_shader_atomic_float", 1000260000},
    {"VK_KHR_shader_subgroup_rotate", 1000416000},
    {"VK_KHR_shader_quad_control", 1000235000},
    {"VK_KHR_shader_bfloat16", 1000141000},
    {"VK_EXT_shader_float8", 1000567000},
    {"VK_KHR_workgroup_memory_explicit_layout", 1000336000},
};

static FILE *job;
static VkPhysicalDevice physical;
static VkDevice device;

static uint32_t word(void) {
  uint32_t value;
  if (fread(&value, 4, 1, job) != 1) exit(2);
  return value;
}

static void *blob(uint32_t *size) {
  void *data = malloc((*size = word()) + 1);
  if (fread(data, 1, *size, job) != *size) exit(2);
  return data;
}

static void open_device(void) {
  VkInstance instance;
  VkApplicationInfo application = {TYPE(APPLICATION_INFO), .apiVersion = VK_API_VERSION_1_3};
  CHECK(vkCreateInstance(&(VkInstanceCreateInfo){TYPE(INSTANCE_CREATE_INFO), .pApplicationInfo = &application}, 0, &instance));
  uint32_t count = 1, enabled = 0;
  if (vkEnumeratePhysicalDevices(instance, &count, &physical) < 0 || !count) exit(3);
  VkPhysicalDeviceProperties properties;
  vkGetPhysicalDeviceProperties(physical, &properties);
  puts(properties.deviceName);
  static VkExtensionProperties offered[1024];
  count = 1024;
  CHECK(vkEnumerateDeviceExtensionProperties(physical, 0, &count, offered));
  const char *names[MOST];
  VkPhysicalDeviceFeatures2 features = {TYPE(PHYSICAL_DEVICE_FEATURES_2)};
  for (size_t i = 0; i < sizeof FEATURES / sizeof *FEATURES; i++) {
    int has = !FEATURES[i].extension;
    for (uint32_t j = 0; j < count && !has; j++)
      if ((has = !strcmp(offered[j].extensionName, FEATURES[i].extension))) names[enabled++] = FEATURES[i].extension;
    if (!has) continue;
    VkBaseOutStructure *next = calloc(1, 1024);
    next->sType = FEATURES[i].type, next->pNext = features.pNext, features.pNext = next;
  }
  vkGetPhysicalDeviceFeatures2(physical, &features);
  features.features.robustBufferAccess = VK_FALSE;
  VkDeviceQueueCreateInfo queue = {TYPE(DEVICE_QUEUE_CREATE_INFO), .queueCount = 1, .pQueuePriorities = &(float){1}};
  CHECK(vkCreateDevice(physical, &(VkDeviceCreateInfo){TYPE(DEVICE_CREATE_INFO), &features, .queueCreateInfoCount = 1,
      .pQueueCreateInfos = &queue, .enabledExtensionCount = enabled, .ppEnabledExtensionNames = names}, 0, &device));
}

static VkBuffer mapped_buffer(uint32_t size, void **bytes) {
  VkBuffer buffer;
  CHECK(vkCreateBuffer(device, &(VkBufferCreateInfo){TYPE(BUFFER_CREATE_INFO), .size = size,
      .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT
             | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT}, 0, &buffer));
  VkMemoryRequirements needs;
  VkPhysicalDeviceMemoryProperties kinds;
  vkGetBufferMemoryRequirements(device, buffer, &needs);
  vkGetPhysicalDeviceMemoryProperties(physical, &kinds);
  uint32_t kind = 0, wanted = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  while (!(needs.memoryTypeBits >> kind & 1) || (kinds.memoryTypes[kind].propertyFlags & wanted) != wanted)
    if (++kind == kinds.memoryTypeCount) exit(4);
  VkMemoryAllocateFlagsInfo flags = {TYPE(MEMORY_ALLOCATE_FLAGS_INFO), .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  VkDeviceMemory memory;
  CHECK(vkAllocateMemory(device, &(VkMemoryAllocateInfo){TYPE(MEMORY_ALLOCATE_INFO), &flags, needs.size, kind}, 0, &memory));
  CHECK(vkBindBufferMemory(device, buffer, memory, 0));
  CHECK(vkMapMemory(device, memory, 0, VK_WHOLE_SIZE, 0, bytes));
  return buffer;
}

int main(int argc, char **argv) {
  if (argc != 3 || !(job = fopen(argv[1], "rb"))) return 2;
  open_device();
  uint32_t code_size, constants_size, push_size, x = word(), y = word(), z = word();
  uint32_t *code = blob(&code_size), *constants = blob(&constants_size);
  char *push = blob(&push_size);
  uint32_t count = word(), sizes[MOST];
  if (count > MOST || constants_size > 8 * MOST) return 2;
  void *bytes[MOST];
  VkDescriptorBufferInfo buffers[MOST];
  VkDescriptorSetLayoutBinding bindings[MOST];
  for (uint32_t i = 0; i < count; i++) {
    uint32_t binding = word(), is_uniform = word();
    void *data = blob(&sizes[i]);
    buffers[i] = (VkDescriptorBufferInfo){mapped_buffer(sizes[i], &bytes[i]), 0, VK_WHOLE_SIZE};
    memcpy(bytes[i], data, sizes[i]);
    bindings[i] = (VkDescriptorSetLayoutBinding){
        binding, is_uniform ? VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER : VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT};
  }
  for (uint32_t left = word(); left--;) {  // Addresses, to be put in a buffer or else in the push constants.
    uint32_t holder = word(), offset = word(), target = word();
    uint64_t address = vkGetBufferDeviceAddress(
        device, &(VkBufferDeviceAddressInfo){TYPE(BUFFER_DEVICE_ADDRESS_INFO), .buffer = buffers[target].buffer});
    memcpy((holder < count ? (char *)bytes[holder] : push) + offset, &address, 8);
  }

  VkDescriptorSetLayout set_layout;
  CHECK(vkCreateDescriptorSetLayout(device, &(VkDescriptorSetLayoutCreateInfo){TYPE(DESCRIPTOR_SET_LAYOUT_CREATE_INFO),
      .bindingCount = count, .pBindings = bindings}, 0, &set_layout));
  VkDescriptorPool pool;
  VkDescriptorPoolSize room[] = {{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, MOST}, {VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, MOST}};
  CHECK(vkCreateDescriptorPool(device, &(VkDescriptorPoolCreateInfo){TYPE(DESCRIPTOR_POOL_CREATE_INFO),
      .maxSets = 1, .poolSizeCount = 2, .pPoolSizes = room}, 0, &pool));
  VkDescriptorSet set;
  CHECK(vkAllocateDescriptorSets(device, &(VkDescriptorSetAllocateInfo){TYPE(DESCRIPTOR_SET_ALLOCATE_INFO),
      .descriptorPool = pool, .descriptorSetCount = 1, .pSetLayouts = &set_layout}, &set));
  for (uint32_t i = 0; i < count; i++)
    vkUpdateDescriptorSets(device, 1, &(VkWriteDescriptorSet){TYPE(WRITE_DESCRIPTOR_SET), .dstSet = set,
        .dstBinding = bindings[i].binding, .descriptorCount = 1, .descriptorType = bindings[i].descriptorType,
        .pBufferInfo = &buffers[i]}, 0, 0);

  VkPipelineLayout layout;
  CHECK(vkCreatePipelineLayout(device, &(VkPipelineLayoutCreateInfo){TYPE(PIPELINE_LAYOUT_CREATE_INFO),
      .setLayoutCount = 1, .pSetLayouts = &set_layout, .pushConstantRangeCount = push_size > 0,
      .pPushConstantRanges = &(VkPushConstantRange){VK_SHADER_STAGE_COMPUTE_BIT, 0, push_size}}, 0, &layout));
  VkShaderModule module;
  CHECK(vkCreateShaderModule(device, &(VkShaderModuleCreateInfo){TYPE(SHADER_MODULE_CREATE_INFO),
      .codeSize = code_size, .pCode = code}, 0, &module));
  VkSpecializationMapEntry entries[MOST];
  for (uint32_t i = 0; i < constants_size / 8; i++) entries[i] = (VkSpecializationMapEntry){constants[2 * i], 8 * i + 4, 4};
  VkSpecializationInfo special = {constants_size / 8, entries, constants_size, constants};
  VkPipeline pipeline;
  CHECK(vkCreateComputePipelines(device, 0, 1, &(VkComputePipelineCreateInfo){TYPE(COMPUTE_PIPELINE_CREATE_INFO),
      .stage = {TYPE(PIPELINE_SHADER_STAGE_CREATE_INFO), .stage = VK_SHADER_STAGE_COMPUTE_BIT, .module = module,
                .pName = "main", .pSpecializationInfo = &special}, .layout = layout}, 0, &pipeline));

  VkCommandPool commands;
  CHECK(vkCreateCommandPool(device, &(VkCommandPoolCreateInfo){TYPE(COMMAND_POOL_CREATE_INFO)}, 0, &commands));
  VkCommandBuffer list;
  CHECK(vkAllocateCommandBuffers(device, &(VkCommandBufferAllocateInfo){TYPE(COMMAND_BUFFER_ALLOCATE_INFO),
      .commandPool = commands, .commandBufferCount = 1}, &list));
  CHECK(vkBeginCommandBuffer(list, &(VkCommandBufferBeginInfo){TYPE(COMMAND_BUFFER_BEGIN_INFO)}));
  vkCmdBindPipeline(list, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
  vkCmdBindDescriptorSets(list, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1, &set, 0, 0);
  if (push_size) vkCmdPushConstants(list, layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, push_size, push);
  vkCmdDispatch(list, x, y, z);
  vkCmdPipelineBarrier(list, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_PIPELINE_STAGE_HOST_BIT, 0, 1,
      &(VkMemoryBarrier){TYPE(MEMORY_BARRIER), 0, VK_ACCESS_SHADER_WRITE_BIT, VK_ACCESS_HOST_READ_BIT}, 0, 0, 0, 0);
  CHECK(vkEndCommandBuffer(list));
  VkQueue queue;
  VkFence fence;
  vkGetDeviceQueue(device, 0, 0, &queue);
  CHECK(vkCreateFence(device, &(VkFenceCreateInfo){TYPE(FENCE_CREATE_INFO)}, 0, &fence));
  CHECK(vkQueueSubmit(queue, 1, &(VkSubmitInfo){TYPE(SUBMIT_INFO), .commandBufferCount = 1, .pCommandBuffers = &list}, fence));
  CHECK(vkWaitForFences(device, 1, &fence, VK_TRUE, WAIT_NANOSECONDS));

  FILE *result = fopen(argv[2], "wb");
  for (uint32_t i = 0; result && i < count; i++) fwrite(bytes[i], 1, sizes[i], result);
  return !result || fclose(result);
}
