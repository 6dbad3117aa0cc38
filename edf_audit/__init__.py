"""Was the basis dimension k of a GAM large enough?"""
