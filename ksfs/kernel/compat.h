/* SPDX-License-Identifier: GPL-2.0 */
/* The other files are written for Linux 6.12. This one lets them build for 6.1. */
#ifndef _KSFS_COMPAT_H
#define _KSFS_COMPAT_H

#include <linux/bio.h>
#include <linux/fs.h>
#include <linux/pagemap.h>
#include <linux/version.h>

#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 12, 0)

/* What ->write_begin(), ->write_end() and write_cache_pages() pass. */
#define ksfs_aop_page			folio
#define ksfs_aop_folio(page)		(page)
#define ksfs_aop_page_of(folio)		(folio)
#define ksfs_device_cache(sb)		((sb)->s_bdev->bd_mapping)

static inline struct folio *ksfs_grab_folio(struct address_space *mapping, pgoff_t index)
{
	return __filemap_get_folio(mapping, index, FGP_WRITEBEGIN, mapping_gfp_mask(mapping));
}

#elif LINUX_VERSION_CODE < KERNEL_VERSION(6, 2, 0)

#define ksfs_aop_page			page
#define ksfs_aop_folio(page)		page_folio(page)
#define ksfs_aop_page_of(folio)		folio_page(folio, 0)
#define ksfs_device_cache(sb)		((sb)->s_bdev->bd_inode->i_mapping)

#define mnt_idmap			user_namespace
#define filemap_splice_read		generic_file_splice_read
#define generic_fillattr(idmap, mask, inode, stat) generic_fillattr(idmap, inode, stat)
/* Declared, and not exported. */
#define bio_add_folio(bio, folio, length, offset) \
	bio_add_page(bio, folio_page(folio, 0), length, offset)
#define inode_get_atime(inode)		((inode)->i_atime)
#define inode_get_mtime(inode)		((inode)->i_mtime)
#define inode_set_atime_to_ts(inode, ts) ((inode)->i_atime = (ts))
#define inode_set_mtime_to_ts(inode, ts) ((inode)->i_mtime = (ts))

static inline struct folio *ksfs_grab_folio(struct address_space *mapping, pgoff_t index)
{
	struct page *page = grab_cache_page_write_begin(mapping, index);

	return page ? page_folio(page) : ERR_PTR(-ENOMEM);
}

static inline void folio_end_read(struct folio *folio, bool success)
{
	if (success)
		folio_mark_uptodate(folio);
	folio_unlock(folio);
}

#else
#error "kSFS supports Linux 6.1 and 6.12"
#endif

#endif /* _KSFS_COMPAT_H */
