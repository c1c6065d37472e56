declare module "*.css";

/** A script in legacy/, which tsc does not check. */
declare module "#legacy/*";
