// SPDX-License-Identifier: GPL-2.0
/* The list of drivers, each of which is a module. */

#include <linux/kmod.h>

#include "ksfs_i.h"

static DEFINE_MUTEX(ksfs_drivers_lock);
static LIST_HEAD(ksfs_drivers);

static struct ksfs_driver *ksfs_find_driver(const char *name)
{
	struct ksfs_driver *driver;

	list_for_each_entry(driver, &ksfs_drivers, list)
		if (!strcmp(driver->name, name))
			return driver;
	return NULL;
}

int ksfs_register_driver(struct ksfs_driver *driver)
{
	int err = 0;

	mutex_lock(&ksfs_drivers_lock);
	if (ksfs_find_driver(driver->name))
		err = -EEXIST;
	else
		list_add(&driver->list, &ksfs_drivers);
	mutex_unlock(&ksfs_drivers_lock);
	return err;
}
EXPORT_SYMBOL_GPL(ksfs_register_driver);

void ksfs_unregister_driver(struct ksfs_driver *driver)
{
	mutex_lock(&ksfs_drivers_lock);
	list_del(&driver->list);
	mutex_unlock(&ksfs_drivers_lock);
}
EXPORT_SYMBOL_GPL(ksfs_unregister_driver);

static struct ksfs_driver *ksfs_get_loaded_driver(const char *name)
{
	struct ksfs_driver *driver;

	mutex_lock(&ksfs_drivers_lock);
	driver = ksfs_find_driver(name);
	if (driver && !try_module_get(driver->owner))
		driver = NULL;
	mutex_unlock(&ksfs_drivers_lock);
	return driver;
}

struct ksfs_driver *ksfs_get_driver(const char *name)
{
	struct ksfs_driver *driver = ksfs_get_loaded_driver(name);

	if (!driver && !request_module("ksfs-%s", name))
		driver = ksfs_get_loaded_driver(name);
	return driver;
}

void ksfs_put_driver(struct ksfs_driver *driver)
{
	module_put(driver->owner);
}
