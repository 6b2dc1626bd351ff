"""Dispatches one compute shader on the first Vulkan 1.2 device, through the `vulkan` package."""

import functools
import math
import struct
from collections import Counter
from contextlib import ExitStack
from typing import Any, NamedTuple

from mir.errors import Refusal, UsageError
from mir.run.machine import Grid
from targets.spirv.vulkan.features import Needs

NO_PACKAGE = "running a shader needs the vulkan package: pip install vulkan"
NO_DEVICE = """no driver with Vulkan 1.2 was found. Lavapipe runs on any CPU:
  sudo apt install libvulkan1 mesa-vulkan-drivers"""
VERSION = 1 << 22 | 2 << 12


class Binding(NamedTuple):
    descriptor: str
    format: str  # of a texel buffer
    buffers: list[bytearray]  # a run leaves its results in them


class Dispatch(NamedTuple):
    binary: bytes
    entry: str
    bindings: list[Binding]  # of set 0, in order
    pushed: bytes
    constants: dict[int, int]  # by specialization id
    grid: Grid


@functools.cache
def driver() -> "Driver":
    try:
        import vulkan
    except ImportError:
        raise UsageError(NO_PACKAGE) from None
    except OSError:  # it finds no loader
        raise UsageError(NO_DEVICE) from None
    try:
        return Driver(vulkan)
    except (vulkan.VkError, StopIteration):
        raise UsageError(NO_DEVICE) from None


class Driver:
    """A device with all of its features on."""

    def __init__(self, vk: Any) -> None:
        self.vk, application = vk, vk.VkApplicationInfo(apiVersion=VERSION)
        instance = vk.vkCreateInstance(vk.VkInstanceCreateInfo(pApplicationInfo=application), None)
        physical, self.family = next(
            (physical, family)
            for physical in vk.vkEnumeratePhysicalDevices(instance)
            for family, queues in enumerate(vk.vkGetPhysicalDeviceQueueFamilyProperties(physical))
            if queues.queueFlags & vk.VK_QUEUE_COMPUTE_BIT
            and vk.vkGetPhysicalDeviceProperties(physical).apiVersion >= VERSION
        )
        features12 = vk.VkPhysicalDeviceVulkan12Features()
        features11 = vk.VkPhysicalDeviceVulkan11Features(pNext=features12)
        self.features = vk.VkPhysicalDeviceFeatures2(pNext=features11)
        vk.vkGetPhysicalDeviceFeatures2(physical, self.features)
        properties12 = vk.VkPhysicalDeviceVulkan12Properties()
        self.subgroups = vk.VkPhysicalDeviceSubgroupProperties(pNext=properties12)
        self.properties = vk.VkPhysicalDeviceProperties2(pNext=self.subgroups)
        vk.vkGetPhysicalDeviceProperties2(physical, self.properties)
        self.abilities = self.features.features, features11, features12, properties12
        self.memory = vk.vkGetPhysicalDeviceMemoryProperties(physical)
        queues = [vk.VkDeviceQueueCreateInfo(queueFamilyIndex=self.family, pQueuePriorities=[1.0])]
        info = vk.VkDeviceCreateInfo(pNext=self.features, pQueueCreateInfos=queues)
        self.device = vk.vkCreateDevice(physical, info, None)
        self.made = ExitStack()  # what one run makes

    def require(self, needs: Needs) -> None:
        """A driver need not check this itself, and may crash instead."""
        missing = [
            name
            for name in (*needs.features, *needs.properties)
            if not any(getattr(each, name, False) for each in self.abilities)
        ]
        for name in needs.subgroup_operations:
            bit = getattr(self.vk, f"VK_SUBGROUP_FEATURE_{name.upper()}_BIT", None)
            if bit and not bit & self.subgroups.supportedOperations:
                missing.append(f"{name} sub-group operations")
        if missing:
            raise Refusal(f"the Vulkan device lacks {', '.join(missing)}")

    def _check_limits(self, dispatch: Dispatch) -> None:
        limits, grid = self.properties.properties.limits, dispatch.grid
        counts = Counter(each.descriptor for each in dispatch.bindings for _ in each.buffers)
        pushed, buffers = len(dispatch.pushed), counts["storage_buffer"]
        items = math.prod(grid.local_size)
        for what, wanted, most in (
            ("bytes of push constants", [pushed], [limits.maxPushConstantsSize]),
            (
                "storage buffers",
                [buffers],
                [limits.maxPerStageDescriptorStorageBuffers],
            ),
            (
                "work-items in a group",
                [items],
                [limits.maxComputeWorkGroupInvocations],
            ),
            ("work-items across a group", grid.local_size, limits.maxComputeWorkGroupSize),
            ("groups in one dimension", grid.groups, limits.maxComputeWorkGroupCount),
        ):
            for count, limit in zip(wanted, most, strict=False):
                if count > limit:
                    raise Refusal(f"the Vulkan device takes at most {limit} {what}, not {count}")

    def run(self, dispatch: Dispatch) -> None:
        self._check_limits(dispatch)
        try:
            with self.made:
                set_layout, descriptors = self._descriptor_set(dispatch.bindings)
                mapped = [
                    (data, self._bind(descriptors, number, slot, binding, data))
                    for number, binding in enumerate(dispatch.bindings)
                    for slot, data in enumerate(binding.buffers)
                ]
                self._submit(dispatch, descriptors, *self._pipeline(dispatch, set_layout))
                for data, memory in mapped:
                    data[:] = memory
        except self.vk.VkError as error:
            raise Refusal(f"Vulkan cannot run @{dispatch.entry}: {type(error).__name__}") from None

    def _create(self, kind: str, **fields: Any) -> Any:
        info = getattr(self.vk, f"Vk{kind}CreateInfo")(**fields)
        return self._own(kind, getattr(self.vk, f"vkCreate{kind}")(self.device, info, None))

    def _own(self, kind: str, made: Any) -> Any:
        self.made.callback(getattr(self.vk, f"vkDestroy{kind}"), self.device, made, None)
        return made

    def _type_of(self, binding: Binding) -> Any:
        return getattr(self.vk, f"VK_DESCRIPTOR_TYPE_{binding.descriptor.upper()}")

    def _descriptor_set(self, bindings: list[Binding]) -> tuple[Any, Any]:
        vk = self.vk
        kinds = [(self._type_of(each), len(each.buffers)) for each in bindings]
        listed = [
            vk.VkDescriptorSetLayoutBinding(number, *kind, vk.VK_SHADER_STAGE_COMPUTE_BIT)
            for number, kind in enumerate(kinds)
        ]
        layout = self._create("DescriptorSetLayout", pBindings=listed or None)
        kinds.append((vk.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1))  # a pool may not be empty
        sizes = [vk.VkDescriptorPoolSize(*kind) for kind in kinds]
        pool = self._create("DescriptorPool", maxSets=1, pPoolSizes=sizes)
        info = vk.VkDescriptorSetAllocateInfo(descriptorPool=pool, pSetLayouts=[layout])
        return layout, vk.vkAllocateDescriptorSets(self.device, info)[0]

    def _bind(
        self, descriptors: Any, number: int, slot: int, binding: Binding, data: bytearray
    ) -> Any:
        """Gives the buffer's memory, which the host can read."""
        vk, device, size = self.vk, self.device, len(data)
        usage = getattr(vk, f"VK_BUFFER_USAGE_{binding.descriptor.upper()}_BIT")
        buffer = self._create("Buffer", size=size, usage=usage)
        wanted = vk.vkGetBufferMemoryRequirements(device, buffer)
        visible = vk.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | vk.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
        kind = next(
            kind
            for kind in range(self.memory.memoryTypeCount)
            if wanted.memoryTypeBits >> kind & 1
            and self.memory.memoryTypes[kind].propertyFlags & visible == visible
        )
        info = vk.VkMemoryAllocateInfo(allocationSize=wanted.size, memoryTypeIndex=kind)
        memory = vk.vkAllocateMemory(device, info, None)
        self.made.callback(vk.vkFreeMemory, device, memory, None)
        vk.vkBindBufferMemory(device, buffer, memory, 0)
        mapped = vk.vkMapMemory(device, memory, 0, size, 0)
        mapped[:] = data
        if binding.format:
            format, whole = getattr(vk, f"VK_FORMAT_{binding.format}"), vk.VK_WHOLE_SIZE % (1 << 64)
            view = self._create("BufferView", buffer=buffer, format=format, range=whole)
            contents = {"pTexelBufferView": [view]}
        else:
            contents = {"pBufferInfo": [vk.VkDescriptorBufferInfo(buffer, 0, size)]}
        write = vk.VkWriteDescriptorSet(
            dstSet=descriptors,
            dstBinding=number,
            dstArrayElement=slot,
            descriptorCount=1,
            descriptorType=self._type_of(binding),
            **contents,
        )
        vk.vkUpdateDescriptorSets(device, 1, [write], 0, None)
        return mapped

    def _pipeline(self, dispatch: Dispatch, set_layout: Any) -> tuple[Any, Any]:
        vk, compute = self.vk, self.vk.VK_SHADER_STAGE_COMPUTE_BIT
        pushed = [vk.VkPushConstantRange(compute, 0, max(len(dispatch.pushed), 4))]
        layout = self._create(
            "PipelineLayout", pSetLayouts=[set_layout], pPushConstantRanges=pushed
        )
        module = self._create("ShaderModule", codeSize=len(dispatch.binary), pCode=dispatch.binary)
        values = struct.pack(f"{len(dispatch.constants)}I", *dispatch.constants.values())
        entries = [
            vk.VkSpecializationMapEntry(id, 4 * at, 4) for at, id in enumerate(dispatch.constants)
        ]
        constants = vk.VkSpecializationInfo(
            pMapEntries=entries, dataSize=len(values), pData=vk.ffi.from_buffer(values)
        )
        stage = vk.VkPipelineShaderStageCreateInfo(
            stage=compute, module=module, pName=dispatch.entry, pSpecializationInfo=constants
        )
        info = vk.VkComputePipelineCreateInfo(stage=stage, layout=layout)
        pipeline = vk.vkCreateComputePipelines(self.device, None, 1, [info], None)[0]
        return layout, self._own("Pipeline", pipeline)

    def _submit(self, dispatch: Dispatch, descriptors: Any, layout: Any, pipeline: Any) -> None:
        vk, point = self.vk, self.vk.VK_PIPELINE_BIND_POINT_COMPUTE
        pool = self._create("CommandPool", queueFamilyIndex=self.family)
        info = vk.VkCommandBufferAllocateInfo(commandPool=pool, commandBufferCount=1)
        commands = vk.vkAllocateCommandBuffers(self.device, info)[0]
        vk.vkBeginCommandBuffer(commands, vk.VkCommandBufferBeginInfo())
        vk.vkCmdBindPipeline(commands, point, pipeline)
        vk.vkCmdBindDescriptorSets(commands, point, layout, 0, 1, [descriptors], 0, None)
        if dispatch.pushed:
            data, stage = vk.ffi.from_buffer(dispatch.pushed), vk.VK_SHADER_STAGE_COMPUTE_BIT
            vk.vkCmdPushConstants(commands, layout, stage, 0, len(dispatch.pushed), data)
        vk.vkCmdDispatch(commands, *(*dispatch.grid.groups, 1, 1)[:3])
        written = vk.VkMemoryBarrier(
            srcAccessMask=vk.VK_ACCESS_SHADER_WRITE_BIT, dstAccessMask=vk.VK_ACCESS_HOST_READ_BIT
        )
        stages = vk.VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, vk.VK_PIPELINE_STAGE_HOST_BIT
        vk.vkCmdPipelineBarrier(commands, *stages, 0, 1, [written], 0, None, 0, None)
        vk.vkEndCommandBuffer(commands)
        queue = vk.vkGetDeviceQueue(self.device, self.family, 0)
        vk.vkQueueSubmit(queue, 1, [vk.VkSubmitInfo(pCommandBuffers=[commands])], None)
        vk.vkQueueWaitIdle(queue)
