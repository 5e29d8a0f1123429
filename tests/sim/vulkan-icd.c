// SPDX-License-Identifier: GPL-2.0
/* A Vulkan driver, for the real loader, with one discrete GPU at 02:00.0 */

#include <string.h>
#include <vulkan/vk_icd.h>

static VK_LOADER_DATA the_instance = { ICD_LOADER_MAGIC }, the_device = { ICD_LOADER_MAGIC };

static VkResult create(const void *info, const void *allocator, VkInstance *instance)
{
	*instance = (VkInstance)&the_instance;
	return VK_SUCCESS;
}

static VkResult version(uint32_t *number)
{
	*number = VK_API_VERSION_1_1;
	return VK_SUCCESS;
}

static VkResult no_extensions(const char *layer, uint32_t *count, VkExtensionProperties *list)
{
	*count = 0;
	return VK_SUCCESS;
}

static VkResult devices(VkInstance instance, uint32_t *count, VkPhysicalDevice *list)
{
	*count = 1;
	if (list)
		*list = (VkPhysicalDevice)&the_device;
	return VK_SUCCESS;
}

static VkResult extensions(VkPhysicalDevice device, const char *layer, uint32_t *count,
			   VkExtensionProperties *list)
{
	*count = 1;
	if (list)
		*list = (VkExtensionProperties){ VK_EXT_PCI_BUS_INFO_EXTENSION_NAME, 2 };
	return VK_SUCCESS;
}

static void properties(VkPhysicalDevice device, VkPhysicalDeviceProperties *all)
{
	*all = (VkPhysicalDeviceProperties){
		VK_API_VERSION_1_1, 1, 0x1002, 0x7550, VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU,
		"Simulated GPU"
	};
}

static void properties2(VkPhysicalDevice device, VkPhysicalDeviceProperties2 *all)
{
	VkPhysicalDevicePCIBusInfoPropertiesEXT *bus;

	properties(device, &all->properties);
	for (bus = all->pNext; bus; bus = bus->pNext)
		if (bus->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PCI_BUS_INFO_PROPERTIES_EXT)
			*bus = (VkPhysicalDevicePCIBusInfoPropertiesEXT){ bus->sType, bus->pNext,
									  .pciBus = 2 };
}

static void nothing(void)
{
}

PFN_vkVoidFunction vk_icdGetInstanceProcAddr(VkInstance instance, const char *name)
{
	static const struct {
		const char *name;
		void *function;
	} table[] = {
		{ "vkCreateInstance", create },
		{ "vkEnumerateInstanceVersion", version },
		{ "vkEnumerateInstanceExtensionProperties", no_extensions },
		{ "vkEnumeratePhysicalDevices", devices },
		{ "vkEnumerateDeviceExtensionProperties", extensions },
		{ "vkGetPhysicalDeviceProperties", properties },
		{ "vkGetPhysicalDeviceProperties2", properties2 },
	};
	size_t i;

	for (i = 0; i < sizeof(table) / sizeof(*table); i++)
		if (!strcmp(name, table[i].name))
			return table[i].function;
	/* The loader insists on the rest of Vulkan 1.0. */
	return strstr(name, "vk_icd") ? NULL : nothing;
}
